// The signatures that the attributes expand to. Every case has this module, and is only
// type-checked; the tests of the `tendu` crate run the attributes on the runtime itself.

pub struct Builder;
pub struct Runtime;

impl Builder {
    pub fn new_multi_thread() -> Self { Self }
    pub fn new_current_thread() -> Self { Self }
    pub fn worker_threads(&mut self, _: usize) -> &mut Self { self }
    pub fn start_paused(&mut self, _: bool) -> &mut Self { self }
    pub fn name(&mut self, _: impl Into<String>) -> &mut Self { self }
    pub fn build_local(&mut self, _: ()) -> std::io::Result<Runtime> { Ok(Runtime) }
    pub fn build(&mut self) -> std::io::Result<Runtime> { Ok(Runtime) }
}

impl Runtime {
    pub fn block_on<F: Future>(&self, _: F) -> F::Output { unreachable!() }
}

pub mod __test {
    pub fn prepare(_: Option<bool>, _: Option<u64>) {}
    pub fn with_seeds<T>(_: u64, mut test: impl FnMut(u64) -> T) -> T { test(0) }
}
