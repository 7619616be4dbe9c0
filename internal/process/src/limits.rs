//! Deciding when a program has had long enough. Nothing here reads a clock or touches a process.

use std::collections::HashMap;
use std::time::Duration;

use crate::Ending;
use crate::platform::Identity;

/// How long a program may take to exit once its result is in.
const LINGER: Duration = Duration::from_secs(3);
/// A running program is looked at many times a second, so a longer gap means the machine was
/// suspended.
const MAX_STEP: Duration = Duration::from_secs(2);
/// Children that use less of a processor than one part in this many count as idle.
const WORKING_SHARE: u32 = 10;

/// What a line of output says about the program that printed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// It says nothing of the program, not even that it is alive.
    Noise,
    /// It is alive; nothing else changes.
    Output,
    /// It is inside a tool call, so the idle limit is off until `Waiting`. This takes back a
    /// `Done`.
    Busy,
    /// It is waiting for its model, so the idle limit applies. This takes back a `Done`.
    Waiting,
    /// Its result is in. If it has not exited three seconds later, it is ended.
    Done,
}

/// What each living process of a program has been doing.
///
/// A sum would not do, because it falls when a process ends and would hide the work of the others.
pub(crate) type CpuUse = HashMap<Identity, ProcessUse>;

/// One process's use of the processor.
#[derive(Debug)]
pub(crate) struct ProcessUse {
    pub cpu: Duration,
    /// Whether it is on a processor or queueing for one.
    pub runnable: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Limits {
    pub timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    /// How long the program has run while the machine was awake. The other times are on this clock.
    now: Duration,
    last_sign_of_life: Duration,
    in_tool_call: bool,
    done_at: Option<Duration>,
    /// The time and the use of the processor halfway through a silence.
    sample: Option<(Duration, CpuUse)>,
}

impl Limits {
    pub fn advance(&mut self, step: Duration) {
        self.now += step.min(MAX_STEP);
    }

    pub fn observe(&mut self, activity: Activity) {
        match activity {
            Activity::Noise => return,
            Activity::Output => {}
            Activity::Busy => {
                self.in_tool_call = true;
                self.done_at = None;
            }
            Activity::Waiting => {
                self.in_tool_call = false;
                self.done_at = None;
            }
            Activity::Done => self.done_at = self.done_at.or(Some(self.now)),
        }
        self.last_sign_of_life = self.now;
        self.sample = None;
    }

    /// Why the program must end now, if it must. `cpu_use` is called at most twice in one idle
    /// period.
    pub fn verdict(&mut self, stop: bool, cpu_use: impl FnOnce() -> CpuUse) -> Option<Ending> {
        let timed_out = self.timeout.is_some_and(|limit| self.now >= limit);
        let done_at = self.done_at;
        match done_at {
            // A result that is in has been paid for, whatever else ends the program.
            Some(at) if stop || timed_out || self.now - at >= LINGER => Some(Ending::Lingered),
            Some(_) => None,
            None if stop => Some(Ending::Stopped),
            None if timed_out => Some(Ending::TimedOut),
            None if self.is_idle(cpu_use) => Some(Ending::Idle),
            None => None,
        }
    }

    fn is_idle(&mut self, cpu_use: impl FnOnce() -> CpuUse) -> bool {
        if self.in_tool_call {
            return false;
        }
        let Some(limit) = self.idle_timeout else {
            return false;
        };
        let silence = self.now - self.last_sign_of_life;
        match &self.sample {
            None if silence >= limit / 2 => self.sample = Some((self.now, cpu_use())),
            Some((at, before)) if silence >= limit => {
                if !has_worked(before, &cpu_use(), self.now - *at) {
                    return true;
                }
                self.observe(Activity::Output);
            }
            _ => {}
        }
        false
    }
}

/// Whether the processes did any work between two samples that are `interval` apart.
fn has_worked(before: &CpuUse, after: &CpuUse, interval: Duration) -> bool {
    let computed: Duration = after
        .iter()
        .map(|(identity, now)| {
            let earlier = before.get(identity).map_or(Duration::ZERO, |then| then.cpu);
            now.cpu.saturating_sub(earlier)
        })
        .sum();
    // A busy process may show no time. On a crowded machine it gets little of the processor, and
    // once it has ended, its time is in no sample until its parent has waited for it.
    let stayed_busy = before.iter().any(|(identity, then)| {
        then.runnable && after.get(identity).is_none_or(|now| now.runnable)
    });
    computed > interval / WORKING_SHARE || stayed_busy
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn limits(timeout: u32, idle: u32) -> Limits {
        Limits {
            timeout: Some(SECOND * timeout),
            idle_timeout: Some(SECOND * idle),
            ..Limits::default()
        }
    }

    /// Lets seconds pass until there is a verdict. `cpu_use` is given the time.
    fn run(limits: &mut Limits, cpu_use: impl Fn(Duration) -> CpuUse) -> (Ending, u64) {
        loop {
            limits.advance(SECOND);
            let now = limits.now;
            if let Some(ending) = limits.verdict(false, || cpu_use(now)) {
                return (ending, now.as_secs());
            }
        }
    }

    #[test]
    fn a_night_asleep_uses_up_no_limit() {
        let mut limits = limits(3600, 600);
        limits.advance(SECOND * 8 * 3600);
        assert_eq!(run(&mut limits, |_| CpuUse::default()), (Ending::Idle, 600));
    }

    #[test]
    fn output_starts_the_idle_time_again() {
        let mut limits = limits(100, 10);
        limits.advance(SECOND * 2);
        limits.observe(Activity::Output);
        assert_eq!(run(&mut limits, |_| CpuUse::default()), (Ending::Idle, 12));
    }

    fn child(pid: i32, cpu: Duration, runnable: bool) -> (Identity, ProcessUse) {
        ((pid, 0), ProcessUse { cpu, runnable })
    }

    #[test]
    fn children_must_do_more_than_tick_over() {
        let using = |share: u32| move |now| CpuUse::from([child(7, now / share, false)]);
        assert_eq!(run(&mut limits(100, 10), using(50)), (Ending::Idle, 10));
        assert_eq!(run(&mut limits(100, 10), using(2)), (Ending::TimedOut, 100));
        let starved = |_| CpuUse::from([child(7, Duration::ZERO, true)]);
        assert_eq!(run(&mut limits(100, 10), starved), (Ending::TimedOut, 100));
    }

    #[test]
    fn a_child_that_ends_between_the_samples_has_worked_only_if_it_was_busy() {
        let ending = |runnable| {
            move |now| {
                let alive = now < SECOND * 9;
                CpuUse::from_iter(alive.then(|| child(7, now, runnable)))
            }
        };
        assert_eq!(run(&mut limits(100, 10), ending(true)), (Ending::Idle, 20));
        assert_eq!(run(&mut limits(100, 10), ending(false)), (Ending::Idle, 10));
    }

    #[test]
    fn a_child_that_ends_does_not_hide_the_work_of_another() {
        let children = |now| {
            let mut cpu_use = CpuUse::from([child(7, now / 2, false)]);
            if now < SECOND * 9 {
                cpu_use.extend([child(8, SECOND * 60, false)]);
            }
            cpu_use
        };
        assert_eq!(run(&mut limits(100, 10), children), (Ending::TimedOut, 100));
    }

    #[test]
    fn a_result_outranks_other_endings_until_work_resumes() {
        let mut limits = limits(2, 1);
        limits.observe(Activity::Done);
        assert_eq!(
            limits.verdict(true, CpuUse::default),
            Some(Ending::Lingered)
        );
        assert_eq!(
            run(&mut limits, |_| CpuUse::default()),
            (Ending::Lingered, 2)
        );
        limits.observe(Activity::Busy);
        assert_eq!(
            limits.verdict(false, CpuUse::default),
            Some(Ending::TimedOut)
        );
    }
}
