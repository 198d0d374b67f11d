extern crate self as tendu;
mod runtime;

#[tendu_macros::main]
async fn wrong_tail() -> u8 {
    let text = "one";
    text //~ expected `u8`, found `&str`
}

#[tendu_macros::main]
async fn undeclared_result() {
    Ok::<(), ()>(()) //~ expected `()`, found `Result<(), ()>`
}

#[tendu_macros::test]
async fn wrong_early_return() -> Result<(), ()> {
    if std::env::args().count() > 1 {
        return 1; //~ expected `Result<(), ()>`, found integer
    }
    Ok(())
}

#[tendu_macros::main]
async fn no_tail() -> Result<(), ()> { //~ expected `Result<(), ()>`, found `()`
    std::future::ready(()).await;
}

#[tendu_macros::main]
async fn question_mark_without_a_result() {
    std::fs::read("file")?; //~ the `?` operator can only be used
}

#[tendu_macros::main]
async fn returns_after_all() -> ! { //~ `!`
    std::future::ready(()).await
}
