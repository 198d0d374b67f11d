//! Settings of Tokio's builder that Tendu has no use for. They let code written for Tokio compile.

use super::Builder;

impl Builder {
    /// Does nothing, as I/O and timers are always on. It is here for code written for Tokio.
    pub fn enable_all(&mut self) -> &mut Self {
        self
    }

    /// Does nothing, as I/O is always on. It is here for code written for Tokio.
    pub fn enable_io(&mut self) -> &mut Self {
        self
    }

    /// Does nothing, as timers are always on. It is here for code written for Tokio.
    pub fn enable_time(&mut self) -> &mut Self {
        self
    }

    /// Does nothing, as a busy worker looks at its timers and sockets by the time that has passed,
    /// and not by a count of polls. It is here for code written for Tokio.
    ///
    /// # Panics
    ///
    /// If `val` is 0.
    #[track_caller]
    pub fn event_interval(&mut self, val: u32) -> &mut Self {
        self.ignore("event_interval", val > 0)
    }

    /// Does nothing, as a busy worker takes the tasks from other threads by the time that has
    /// passed, and at least every 64 polls. It is here for code written for Tokio.
    ///
    /// # Panics
    ///
    /// If `val` is 0.
    #[track_caller]
    pub fn global_queue_interval(&mut self, val: u32) -> &mut Self {
        self.ignore("global_queue_interval", val > 0)
    }

    /// Does nothing, as each worker has a poller of its own, and a queue that no batch of events
    /// can overflow. It is here for code written for Tokio.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0.
    #[track_caller]
    pub fn max_io_events_per_tick(&mut self, capacity: usize) -> &mut Self {
        self.ignore("max_io_events_per_tick", capacity > 0)
    }

    /// Does nothing, like [`max_io_events_per_tick`](Self::max_io_events_per_tick).
    ///
    /// # Panics
    ///
    /// If `capacity` is 0.
    #[track_caller]
    pub fn max_io_events_per_busy_tick(&mut self, capacity: usize) -> &mut Self {
        self.ignore("max_io_events_per_busy_tick", capacity > 0)
    }

    #[track_caller]
    fn ignore(&mut self, setting: &str, is_positive: bool) -> &mut Self {
        assert!(is_positive, "{setting} must be non-zero");
        self
    }
}
