extern crate self as tendu;
mod runtime;

#[tendu_macros::main]
fn not_async() { //~ this function must be `async`
    std::future::ready(()).await
}

#[tendu_macros::test]
fn test_not_async() {} //~ this function must be `async`

#[tendu_macros::main]
async fn main(_count: u8) {} //~ `main` takes no arguments

#[tendu_macros::main] //~ this attribute goes on an `async fn`
struct NotAFunction;

#[tendu_macros::test]
#[test] //~ remove this attribute
async fn test_twice() {}

#[tendu_macros::test]
#[::core::prelude::v1::test] //~ remove this attribute
async fn test_twice_by_path() {}
