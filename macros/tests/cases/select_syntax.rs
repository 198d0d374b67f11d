mod __private;

macro_rules! select {
    ($($branches:tt)*) => { tendu_macros::select! { crate; $($branches)* } };
}

async fn syntax() {
    tendu_macros::select! { crate; } //~ `select!` needs a branch
    select! {
        _ = ready(1) => {}
        value => {} //~ expected `=` after this pattern
    }
    select! {
        _ = => {} //~ expected a future
    }
    select! {
        _ = ready(1) => {}
        _ = ready(2), //~ expected a future, and then `=>` and a handler
    }
    select! {
        _ = ready(1), if => {} //~ expected a condition
    }
    select! {
        n = ready(1) => drop(n) //~ expected `,` after this handler
        _ = ready(2) => {}
    }
    select! {
        else => {}
        _ = ready(1) => {} //~ `else` must be the last branch
    }
    select! {
        #[inline] //~ a branch takes one `#[cfg(..)]`
        _ = ready(1) => {}
    }
}
