#![forbid(unreachable_code, unreachable_patterns, unused_braces, unsafe_code)]

extern crate self as tendu;
mod runtime;

use std::convert::Infallible;
use std::error::Error;
use std::fmt::Debug;

#[tendu_macros::main]
async fn never() -> ! {
    loop {
        std::future::ready(()).await;
    }
}

#[tendu_macros::main]
async fn only_fails() -> Result<Infallible, Box<dyn Error>> {
    loop {
        std::fs::read("file")?;
    }
}

#[tendu_macros::main]
async fn uninhabited() -> Infallible {
    panic!()
}

#[tendu_macros::main]
async fn opaque() -> Result<impl Debug, Box<dyn Error>> {
    Ok(std::fs::read("file")?)
}

#[tendu_macros::main]
async fn coerced(choice: u8) -> Box<dyn Debug> {
    if choice == 0 {
        return Box::new(0);
    }
    if choice == 1 { Box::new("one") } else { Box::new(2.0) }
}

#[tendu_macros::main]
async fn one_line() -> u8 { 1 }

#[tendu_macros::main(flavor = "current_thread", start_paused = true,)]
async fn inner_attribute() {
    #![allow(unused_variables)]
    let unused = 1;
}

#[tendu_macros::test(flavor = "multi_thread", worker_threads = 2)]
#[should_panic]
async fn test_with_an_inner_attribute() {
    #![allow(unused_variables)]
    let unused = 1;
}

#[tendu_macros::main]
async fn names_that_the_expansion_uses(runtime: u8, error: u8, output: u8) -> u8 {
    runtime + error + output
}

struct Holder<T>(Vec<T>);

impl<T: Default> Holder<T> {
    #[tendu_macros::main]
    async fn borrowed(&self) -> &[T] {
        &self.0
    }

    #[tendu_macros::main]
    async fn generic<U: Into<T>>((first, _): (U, U)) -> Self {
        Self(vec![first.into(), T::default()])
    }
}

macro_rules! generate {
    ($output:ty, $body:block) => {
        #[tendu_macros::main]
        async fn generated() -> $output $body
    };
}
generate!(!, { panic!() });

mod shadowed {
    mod tendu {}
    mod core {}
    enum Mine { Ok, Err, Some, None }
    #[allow(unused_imports)]
    use Mine::*;

    #[tendu_macros::main]
    async fn beside_a_module_of_the_same_name() {}
}

mod renamed {
    use crate as other;

    #[tendu_macros::main(crate = "other")]
    async fn by_another_name() {}
}

#[tendu_macros::test]
async fn test_with_an_opaque_result() -> impl std::process::Termination {
    std::process::ExitCode::SUCCESS
}

#[tendu_macros::test(flavor = " Multi-Thread ", name = "billing")]
async fn test_with_a_result() -> Result<(), Box<dyn Error>> {
    std::fs::read("file")?;
    Ok(())
}
