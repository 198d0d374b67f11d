// No crate here is called `tendu`.

mod runtime;

mod framework {
    pub(crate) use crate as tokio;
}

mod through_a_re_export {
    use crate::framework::tokio;

    #[tendu_macros::tokio_main(worker_threads = 2, name = "billing")]
    async fn serve() {}

    #[tendu_macros::tokio_test(flavor = "local", start_paused = true)]
    async fn test() {}
}

#[tendu_macros::tokio_main(crate = "framework::tokio")]
async fn by_a_path() {}
