//! Which reports are printed, and which are only counted.
//!
//! Reports are grouped by call site, or by spawn site if they have none. A group's first stall is
//! printed, and so is its end. The others in the next 10 seconds become one count. There is a limit
//! on the number of groups, which bounds both the rate and the memory.

use std::collections::HashMap;
use std::fmt::Write;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::report::BLOCKED_ADVICE;
use super::tally::{FORGET_AFTER, Total};
use super::{SpawnSite, StallKind, StallReport};
use crate::Id;
use crate::output::{Fields, Message, QUIET_FOR};
use crate::stack::Stack;

/// The most groups of stalls at a time. Stalls at further sites share one count.
const MOST_GROUPS: usize = 32;

/// The most sites of short polls that are remembered.
const MOST_SHORT_SITES: usize = 256;

/// The most stalls whose end is awaited.
const MOST_OPEN: usize = 4096;

/// A site whose short polls go on is mentioned half as often each time, down to this.
const LONGEST_QUIET: Duration = Duration::from_secs(3600);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Site {
    Call((Option<Arc<str>>, Option<u32>)),
    Spawn(SpawnSite, StallKind),
    Elsewhere,
}

impl Site {
    fn of(stack: &Stack, location: SpawnSite, kind: StallKind) -> Self {
        (stack.call_site()).map_or(Self::Spawn(location, kind), |it| Self::Call(it.place()))
    }
}

struct Group {
    first: StallReport,
    quiet_until: Instant,
    repeats: u64,
    /// How many of them are only presumed to be at the call site.
    unread: u64,
    /// Whether the repeats were all in tasks with the name of the first.
    has_one_name: bool,
    /// Of the repeats that have ended.
    longest: Duration,
}

/// A stall that has not ended.
enum Open {
    Printed(StallReport),
    Counted(Site),
}

/// The short blocking polls at one site.
struct ShortPolls {
    location: SpawnSite,
    stack: Stack,
    /// Since `since`, which is the time of the last line if there has been one.
    total: Total,
    since: Instant,
    /// Zero until the first line.
    quiet_for: Duration,
}

pub(super) struct Log {
    threshold: Duration,
    /// A hook takes the place of the lines about stalls on stderr.
    has_hook: bool,
    groups: HashMap<Site, Group>,
    open: HashMap<Id, Open>,
    short: HashMap<Site, ShortPolls>,
    unsent: Vec<Message>,
}

impl Log {
    pub(super) fn new(threshold: Duration, has_hook: bool) -> Self {
        Self {
            threshold,
            has_hook,
            groups: HashMap::new(),
            open: HashMap::new(),
            short: HashMap::new(),
            unsent: Vec::new(),
        }
    }

    pub(super) fn send(&mut self) {
        self.unsent.drain(..).for_each(Message::send);
    }

    pub(super) fn stall(&mut self, report: &StallReport, has_stack: bool, now: Instant) {
        self.summarize(now);
        let mut site = Site::of(report.stack(), report.location, report.kind);
        // A stall that ended before its stack was read adds nothing to a report from its spawn site.
        let origin = |report: &StallReport| (report.location, report.kind);
        let alike = self
            .groups
            .iter()
            .filter(|(_, it)| !has_stack && origin(&it.first) == origin(report));
        if let Some((alike, _)) =
            alike.max_by_key(|(_, it)| (it.first.name == report.name, it.quiet_until))
        {
            site = alike.clone();
        } else if self.groups.len() >= MOST_GROUPS && !self.groups.contains_key(&site) {
            site = Site::Elsewhere;
        }
        let is_first = site != Site::Elsewhere && !self.groups.contains_key(&site);
        let group = self.groups.entry(site.clone()).or_insert_with(|| Group {
            first: report.clone(),
            quiet_until: now + QUIET_FOR,
            repeats: 0,
            unread: 0,
            has_one_name: true,
            longest: Duration::ZERO,
        });
        let open = if is_first {
            let message = Message::new(report.to_string()).with_stack(report.stack().to_string());
            self.say_of_stalls(message.with_fields(fields(report, report.duration)));
            if has_stack && !self.has_hook {
                self.advise_on_lines(report.stack());
            }
            Open::Printed(report.clone())
        } else {
            group.repeats += 1;
            group.unread += u64::from(!has_stack && matches!(site, Site::Call(_)));
            group.has_one_name &= group.first.name == report.name;
            Open::Counted(site)
        };
        if report.foreign_advice.is_none() {
            // Only ends that were lost could fill it.
            if self.open.len() >= MOST_OPEN {
                self.open.clear();
            }
            self.open.insert(report.id, open);
        }
    }

    pub(super) fn ended(&mut self, id: Id, length: Duration) {
        match self.open.remove(&id) {
            Some(Open::Printed(report)) => {
                let (subject, millis) = (report.subject(), length.as_millis());
                let line = format!("the stall of {subject} ended after {millis} ms");
                self.say_of_stalls(Message::new(line).with_fields(fields(&report, length)));
            }
            Some(Open::Counted(site)) => {
                if let Some(group) = self.groups.get_mut(&site) {
                    group.longest = group.longest.max(length);
                }
            }
            None => {}
        }
    }

    pub(super) fn next_summary(&self) -> Option<Instant> {
        // With a hook and without `tracing` there is nothing to say, so no thread need wait to.
        let is_heard = !self.has_hook || cfg!(feature = "tracing");
        let pending = (self.groups.values()).filter(|group| is_heard && group.repeats > 0);
        pending.map(|group| group.quiet_until).min()
    }

    /// Prints the counts of the groups whose quiet time is over, and forgets those groups.
    pub(super) fn summarize(&mut self, now: Instant) {
        let over = self.groups.extract_if(|_, group| group.quiet_until <= now);
        let over: Vec<_> = over.filter(|(_, group)| group.repeats > 0).collect();
        for (site, group) in over {
            let (first, is_one_site) = (&group.first, site != Site::Elsewhere);
            let mut line = format!("{} more stall(s)", group.repeats);
            if !is_one_site {
                line += " at other places";
            } else if first.foreign_advice.is_some() {
                _ = write!(line, " of {}", first.subject());
            } else if let Some(name) = first.task_name().filter(|_| group.has_one_name) {
                _ = write!(line, " in tasks named {name:?}");
            }
            match &site {
                Site::Call(_) => first.call_site().map(|call| write!(line, " at {call}")),
                Site::Spawn(location, _) => Some(write!(line, ", spawned at {location}")),
                Site::Elsewhere => None,
            };
            if group.unread > 0 {
                _ = write!(
                    line,
                    " ({} of them gave no stack, and may be elsewhere)",
                    group.unread
                );
            }
            if !group.longest.is_zero() {
                _ = write!(line, "; the longest took {} ms", group.longest.as_millis());
            }
            self.say_of_stalls(Message::new(line).with_fields(Fields {
                stall: None,
                call_site: first.call_site().filter(|_| is_one_site).cloned(),
                location: is_one_site.then_some(first.location),
                count: group.repeats,
                duration: group.longest,
            }));
        }
    }

    /// Adds to the totals of short blocking polls. Returns the first line that this leads to.
    pub(super) fn short_polls(
        &mut self,
        shares: Vec<(SpawnSite, Stack, Total)>,
        now: Instant,
    ) -> Option<String> {
        // A site that did not reach the threshold in time starts anew.
        (self.short).retain(|_, polls| now - polls.since < FORGET_AFTER + polls.quiet_for);
        for (location, stack, total) in shares {
            let site = Site::of(&stack, location, StallKind::Blocked);
            let has_room = self.short.len() < MOST_SHORT_SITES || self.short.contains_key(&site);
            if has_room && !stack.is_out_of_reach {
                let new = || ShortPolls {
                    location,
                    stack,
                    total: Total::default(),
                    since: now,
                    quiet_for: Duration::ZERO,
                };
                self.short.entry(site).or_insert_with(new).total += total;
            }
        }
        self.print_short_polls(|polls| now - polls.since >= polls.quiet_for, now)
    }

    fn print_short_polls(
        &mut self,
        is_due: impl Fn(&ShortPolls) -> bool,
        now: Instant,
    ) -> Option<String> {
        let (mut short, mut first) = (mem::take(&mut self.short), None);
        for polls in short.values_mut() {
            if polls.total.time < self.threshold || !is_due(polls) {
                continue;
            }
            let (total, is_first) = (mem::take(&mut polls.total), polls.quiet_for.is_zero());
            polls.since = now;
            polls.quiet_for = (2 * polls.quiet_for).clamp(QUIET_FOR, LONGEST_QUIET);

            let (count, millis) = (total.polls.round().max(1.0) as u64, total.time.as_millis());
            let more = if is_first { "" } else { " more" };
            let mut line = format!("about {count}{more} poll(s) blocked for {millis} ms in all");
            _ = match polls.stack.call_site() {
                Some(call) => write!(line, ", at {call}"),
                None => write!(line, ", in tasks spawned at {}", polls.location),
            };
            let mut stack = String::new();
            if is_first {
                _ = write!(line, ". {BLOCKED_ADVICE}");
                stack = polls.stack.to_string();
            }
            first.get_or_insert_with(|| format!("{line}{stack}"));
            let message = Message::new(line).with_stack(stack);
            self.unsent.push(message.with_fields(Fields {
                stall: None,
                call_site: polls.stack.call_site().cloned(),
                location: Some(polls.location),
                count,
                duration: total.time,
            }));
            if !polls.stack.frames().is_empty() {
                self.advise_on_lines(&polls.stack);
            }
        }
        self.short = short;
        first
    }

    /// Prints every count that is being held back.
    pub(super) fn finish(&mut self) {
        let now = Instant::now();
        self.summarize(now + QUIET_FOR);
        self.print_short_polls(|_| true, now);
    }

    fn say_of_stalls(&mut self, message: Message) {
        self.unsent.push(match self.has_hook {
            true => message.not_for_stderr(),
            false => message,
        });
    }

    fn advise_on_lines(&mut self, stack: &Stack) {
        static ADVISED: AtomicBool = AtomicBool::new(false);

        if stack.lacks_lines() && !ADVISED.swap(true, Relaxed) {
            let line = "to see files and lines, set `debug = \"line-tables-only\"` in the program's \
                Cargo profile, and do not strip it";
            self.unsent.push(Message::new(line.into()));
        }
    }
}

fn fields(report: &StallReport, duration: Duration) -> Fields {
    Fields {
        stall: Some(report.clone()),
        call_site: report.call_site().cloned(),
        location: Some(report.location),
        count: 1,
        duration,
    }
}

#[cfg(test)]
mod tests {
    use std::panic::Location;

    use super::*;
    use crate::Frame;

    const THRESHOLD: Duration = Duration::from_millis(100);

    fn stack(line: u32) -> Stack {
        let frame = Frame::new(Some("app::f"), Some("/app/src/main.rs"), Some(line));
        Stack::of_task([frame].into_iter())
    }

    fn report(stack: Stack, name: &str) -> StallReport {
        StallReport {
            id: Id::next(),
            name: Some(name.into()),
            location: Location::caller(),
            duration: THRESHOLD,
            kind: StallKind::Blocked,
            handed_over: true,
            thread_id: 1,
            stack: Arc::new(stack.into()),
            foreign_advice: None,
        }
    }

    fn lines(log: &mut Log) -> Vec<String> {
        log.unsent.drain(..).map(|it| it.to_string()).collect()
    }

    #[test]
    fn many_requests_at_one_line_give_one_report_and_a_count() {
        let (mut log, now) = (Log::new(THRESHOLD, false), Instant::now());
        for request in 0..200 {
            let report = report(stack(7), &format!("request {request}"));
            log.stall(&report, true, now);
            log.ended(report.id, Duration::from_millis(300 + request));
        }
        assert_eq!(log.next_summary(), Some(now + QUIET_FOR));
        log.summarize(now + QUIET_FOR);
        let lines = lines(&mut log);
        let [first, end, count] = &lines[..] else {
            panic!("{lines:?}");
        };
        assert!(first.contains("in one poll, at /app/src/main.rs:7 in app::f. Move"));
        assert!(end.ends_with("ended after 300 ms\n"));
        let expected = "199 more stall(s) at /app/src/main.rs:7 in app::f; the longest took 499 ms";
        assert_eq!(*count, format!("tendu: {expected}\n"));
        assert!(log.groups.is_empty() && log.open.is_empty());
    }

    #[test]
    fn a_site_is_printed_again_after_its_quiet_time() {
        let (mut log, now) = (Log::new(THRESHOLD, false), Instant::now());
        for at in [now, now + QUIET_FOR] {
            log.stall(&report(stack(7), "a"), true, at);
            assert_eq!(lines(&mut log).len(), 1);
        }
    }

    #[test]
    fn any_number_of_sites_and_names_gives_a_bounded_number_of_lines() {
        let (mut log, now) = (Log::new(THRESHOLD, false), Instant::now());
        for line in 1..=10_000 {
            log.stall(&report(stack(line), &line.to_string()), true, now);
        }
        assert!(log.groups.len() <= MOST_GROUPS + 1 && log.open.len() <= MOST_OPEN);
        log.finish();
        let lines = lines(&mut log);
        assert_eq!(lines.len(), MOST_GROUPS + 1);
        assert_eq!(
            lines[MOST_GROUPS],
            "tendu: 9968 more stall(s) at other places\n"
        );
    }

    #[test]
    fn short_polls_that_go_on_are_mentioned_ever_more_rarely() {
        let (mut log, start) = (Log::new(THRESHOLD, false), Instant::now());
        let (polls, time) = (60.0, Duration::from_millis(60));
        let said_at = (0..100).filter(|&second| {
            let shares = vec![(Location::caller(), stack(7), Total { polls, time })];
            (log.short_polls(shares, start + Duration::from_secs(second))).is_some()
        });
        assert_eq!(said_at.collect::<Vec<_>>(), [1, 11, 31, 71]);
        let lines = lines(&mut log);
        assert!(lines[0].contains("about 120 poll(s) blocked for 120 ms in all, at /app"));
        assert!(lines[1].contains("about 600 more poll(s) blocked for 600 ms"));
    }
}
