use std::future::ready;

mod __private;

macro_rules! select {
    ($($branches:tt)*) => { tendu_macros::select! { crate; $($branches)* } };
}

async fn not_a_future() {
    select! {
        _ = ready(1) => {}
        _ = "text" => {} //~ `&str` is not a future
    }
}

async fn not_a_condition() {
    select! {
        _ = ready(1),
            if 5 => {} //~ mismatched types
    }
}

// The pattern is matched twice: to choose the branch, and to bind its names.
async fn wrong_pattern() {
    select! {
        Some(_) //~ mismatched types //~ mismatched types
            = ready("text") => {}
    }
}

async fn wrong_handler() -> u8 {
    select! {
        _ = ready(1) => 1,
        _ = ready(2) => "two", //~ `match` arms have incompatible types
    }
}
