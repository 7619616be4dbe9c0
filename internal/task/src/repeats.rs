//! Counting how often the same thing goes wrong at the same point of a task.

use crate::{Task, next};

/// A count that starts again whenever the task has got any further.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Repeats {
    point: Option<Point>,
    count: u32,
}

/// A point in a task's progress.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Point {
    step: &'static str,
    attempts: usize,
    answers: usize,
}

impl Point {
    /// `None` if the task is not running.
    pub fn of(task: &Task) -> Option<Self> {
        Some(Self {
            step: next(task)?.into(),
            attempts: task.attempts.len(),
            answers: task.review.pending_answers().len(),
        })
    }
}

impl Repeats {
    /// How often it has happened at the point where `task` is now.
    pub fn at(&self, task: &Task) -> u32 {
        if self.point == Point::of(task) {
            self.count
        } else {
            0
        }
    }

    /// How often it has happened at the point where it last did.
    pub(crate) fn count(&self) -> u32 {
        self.count
    }

    pub(crate) fn add(&mut self, point: Option<Point>) {
        self.count = if self.point == point {
            self.count + 1
        } else {
            1
        };
        self.point = point;
    }

    pub(crate) fn step(&self) -> &'static str {
        self.point.as_ref().map_or("", |point| point.step)
    }
}
