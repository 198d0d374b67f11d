//! actix-web, which runs a current-thread runtime and a `LocalSet` on each of its own threads.

use std::cell::Cell;
use std::net::TcpListener;
use std::time::Duration;

use actix_web::{App, HttpServer, rt, web};

use crate::support::*;

/// Starts a server, makes requests and stops it.
async fn serve_and_stop() {
    async fn count(visits: web::Data<Cell<u32>>) -> String {
        rt::time::sleep(Duration::from_millis(1)).await;
        let step = web::block(|| 1).await.unwrap();
        let update = async move { visits.replace(visits.get() + step) };
        rt::spawn(update).await.unwrap().to_string()
    }
    let app = || {
        let visits = web::Data::new(Cell::new(0_u32));
        App::new().app_data(visits).route("/", web::get().to(count))
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let server = HttpServer::new(app).workers(1).disable_signals();
    let server = server.listen(listener).unwrap().run();
    let handle = server.handle();
    let client = async {
        for visits in 0..5 {
            assert_eq!(get(format!("http://{address}")).await, visits.to_string());
        }
        handle.stop(true).await;
    };
    let (served, ()) = bounded(async { tokio::join!(server, client) }).await;
    served.unwrap();
}

#[test]
fn it_serves_under_its_own_system() {
    rt::System::new().block_on(serve_and_stop());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn it_serves_under_a_multi_thread_runtime() {
    serve_and_stop().await;
}

#[test]
fn its_system_runs_on_a_multi_thread_runtime() {
    let system = rt::System::with_tokio_rt(|| tokio::runtime::Runtime::new().unwrap());
    system.block_on(serve_and_stop());
}
