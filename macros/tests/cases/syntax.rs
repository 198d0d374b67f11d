extern crate self as tendu;
mod runtime;

#[tendu_macros::main]
async fn unfinished() {
    let _ = 1 +; //~ expected expression
}
