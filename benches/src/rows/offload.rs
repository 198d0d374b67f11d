//! Round trips to the blocking pool.

use crate::prelude::*;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("stalls");
    group.add("offload-one", 8.0, || in_task(offload(1)));
    group.add("offload-many", 2.0, || in_task(offload(48)));
}

pub async fn offload(callers: usize) -> Sample {
    const EACH: usize = 100;
    fan_out_laps(callers, EACH, || async {
        let mut count = 0;
        for _ in 0..EACH {
            count = rt::task::spawn_blocking(move || count + 1).await.unwrap();
        }
        count
    })
    .await
}
