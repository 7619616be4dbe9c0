//! Tasks that depend on each other, laid out in rows with each below those that it needs.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use galley_contract::TaskId;
use galley_engine::Summary;

/// More would not be read.
pub const MAX_TASKS: usize = 60;

pub const BOX_WIDTH: u32 = 216;
pub const BOX_HEIGHT: u32 = 76;
const ROW_GAP: u32 = 44;
const GAP: u32 = 16;

/// All tasks, with their dependencies in both directions.
pub struct Dependencies<'a> {
    tasks: HashMap<&'a TaskId, &'a Summary>,
    neighbours: HashMap<&'a TaskId, BTreeSet<&'a TaskId>>,
}

/// Tasks that are joined by dependencies. One that is depended on and does not exist is `None`.
pub struct Group<'a> {
    pub tasks: BTreeMap<&'a TaskId, Option<&'a Summary>>,
    /// Whether it has more than [`MAX_TASKS`], of which these are the nearest.
    pub is_cut: bool,
}

/// A place in the picture, from its top left corner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Point {
    pub x: u32,
    pub y: u32,
}

#[derive(Debug, Default)]
pub struct Layout<'a> {
    /// The middle of the top edge of each task's box.
    pub boxes: BTreeMap<&'a TaskId, Point>,
    /// The points that each arrow passes. It passes between the boxes of the rows on its way.
    pub arrows: Vec<Vec<Point>>,
    pub width: u32,
    pub height: u32,
}

/// What takes room in a row: a task's box, or an arrow between two other rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot<'a> {
    Task(&'a TaskId),
    Arrow(usize),
}

impl<'a> Dependencies<'a> {
    pub fn of(tasks: &'a [Summary]) -> Self {
        let mut neighbours: HashMap<_, BTreeSet<_>> = HashMap::new();
        for task in tasks {
            for needed in &task.depends_on {
                neighbours.entry(&task.id).or_default().insert(needed);
                neighbours.entry(needed).or_default().insert(&task.id);
            }
        }
        let joined = tasks.iter().filter(|it| neighbours.contains_key(&it.id));
        Self {
            tasks: joined.map(|task| (&task.id, task)).collect(),
            neighbours,
        }
    }

    /// `None` if the task depends on no other, and no other on it.
    pub fn group_of(&self, id: &TaskId) -> Option<Group<'a>> {
        let mut queue = VecDeque::from([*self.neighbours.get_key_value(id)?.0]);
        let mut tasks = BTreeMap::new();
        while tasks.len() < MAX_TASKS
            && let Some(id) = queue.pop_front()
        {
            if tasks.insert(id, self.tasks.get(id).copied()).is_none() {
                queue.extend(self.neighbours.get(id).into_iter().flatten());
            }
        }
        let is_cut = queue.iter().any(|id| !tasks.contains_key(id));
        Some(Group { tasks, is_cut })
    }
}

impl<'a> Group<'a> {
    /// Each dependency within the group, from the task that is needed to the one that needs it.
    fn edges(&self) -> Vec<(&'a TaskId, &'a TaskId)> {
        let mut edges = BTreeSet::new();
        for task in self.tasks.values().flatten() {
            let needed = task.depends_on.iter();
            let shown = needed.filter(|id| self.tasks.contains_key(id));
            edges.extend(shown.map(|id| (id, &task.id)));
        }
        edges.into_iter().collect()
    }

    /// The tasks in rows. Drafts can depend on each other in a circle, which is cut somewhere.
    pub fn rows(&self) -> Vec<Vec<&'a TaskId>> {
        let edges = self.edges();
        let mut left: BTreeSet<&TaskId> = self.tasks.keys().copied().collect();
        let mut rows = Vec::new();
        while let Some(&first) = left.first() {
            let is_free = |id: &&TaskId| edges.iter().all(|it| it.1 != *id || !left.contains(it.0));
            let mut row: Vec<&TaskId> = left.iter().copied().filter(is_free).collect();
            if row.is_empty() {
                row.push(first);
            }
            left.retain(|id| !row.contains(id));
            rows.push(row);
        }
        rows
    }

    pub fn layout(&self) -> Layout<'a> {
        let rows = self.rows();
        let row_of = |id| rows.iter().position(|row| row.contains(&id));
        let mut edges = self.edges();
        edges.retain(|&(from, to)| row_of(from) < row_of(to));
        let mut layout = Layout {
            arrows: vec![Vec::new(); edges.len()],
            ..Layout::default()
        };
        for (number, row) in rows.iter().enumerate() {
            let passes = |&index: &usize| {
                let (from, to) = edges[index];
                row_of(from) < Some(number) && Some(number) < row_of(to)
            };
            let arrows = (0..edges.len()).filter(passes).map(Slot::Arrow);
            let slots = row.iter().copied().map(Slot::Task).chain(arrows);
            layout.add_row(slots.collect(), &edges);
        }
        layout
    }
}

impl<'a> Layout<'a> {
    /// Puts each slot as nearly below what leads to it as there is room.
    fn add_row(&mut self, slots: Vec<Slot<'a>>, edges: &[(&'a TaskId, &'a TaskId)]) {
        let top = if self.boxes.is_empty() {
            0
        } else {
            self.height + ROW_GAP
        };
        let enters =
            |slot, index: usize| slot == Slot::Arrow(index) || slot == Slot::Task(edges[index].1);
        let leaves =
            |slot, index: usize| slot == Slot::Arrow(index) || slot == Slot::Task(edges[index].0);
        let wanted_x = |slot| {
            let incoming = (0..edges.len()).filter(|&index| enters(slot, index));
            let ends = incoming.filter_map(|index| self.arrows[index].last());
            let xs: Vec<u32> = ends.map(|point| point.x).collect();
            xs.iter().sum::<u32>() / (xs.len() as u32).max(1)
        };
        let mut slots: Vec<_> = slots.into_iter().map(|it| (wanted_x(it), it)).collect();
        slots.sort();
        let mut free_from = 0;
        for (wanted, slot) in slots {
            let half = match slot {
                Slot::Task(_) => BOX_WIDTH / 2,
                Slot::Arrow(_) => 1,
            };
            let x = wanted.max(free_from + half);
            free_from = x + half + GAP;
            self.width = self.width.max(x + half);
            if let Slot::Task(id) = slot {
                self.boxes.insert(id, Point { x, y: top });
            }
            for (index, arrow) in self.arrows.iter_mut().enumerate() {
                if enters(slot, index) {
                    arrow.push(Point { x, y: top });
                }
                if leaves(slot, index) {
                    let y = top + BOX_HEIGHT;
                    arrow.push(Point { x, y });
                }
            }
        }
        self.height = top + BOX_HEIGHT;
    }
}

#[cfg(test)]
mod tests {
    use galley_engine::Engine;

    use super::*;

    fn drafts(files: &[(&str, &str)]) -> Vec<Summary> {
        let root = tempfile::tempdir().unwrap();
        let engine = Engine::open(root.path()).unwrap().created().unwrap();
        for (id, needed) in files {
            let file = root.path().join(format!("tasks/draft/{id}.yaml"));
            std::fs::write(file, format!("goal: g\ndepends_on: [{needed}]")).unwrap();
        }
        engine.list().unwrap()
    }

    fn rows(group: &Group) -> Vec<String> {
        let names = |row: &Vec<&TaskId>| row.iter().map(|id| id.as_str()).collect();
        group.rows().iter().map(names).collect()
    }

    #[test]
    fn an_arrow_passes_beside_the_boxes_of_the_rows_on_its_way() {
        let tasks = drafts(&[("b", "a"), ("c", "a"), ("d", "a, b, c"), ("x", "")]);
        let dependencies = Dependencies::of(&tasks);
        assert!(dependencies.group_of(&"x".parse().unwrap()).is_none());
        let group = dependencies.group_of(&"c".parse().unwrap()).unwrap();
        assert_eq!(rows(&group), ["a", "bc", "d"]);
        let layout = group.layout();
        assert_eq!(layout.arrows.len(), 5);
        let long = layout.arrows.iter().find(|it| it.len() == 4).unwrap();
        let beside = layout.boxes.values().filter(|it| it.y == long[1].y);
        let distances = Vec::from_iter(beside.map(|it| it.x.abs_diff(long[1].x)));
        assert_eq!(distances.len(), 2);
        assert!(distances.iter().all(|it| *it > BOX_WIDTH / 2));
    }

    #[test]
    fn a_circle_is_drawn_with_one_arrow_left_out() {
        let tasks = drafts(&[("a", "a, b"), ("b", "a")]);
        let group = Dependencies::of(&tasks).group_of(&tasks[0].id).unwrap();
        assert_eq!(rows(&group), ["a", "b"]);
        assert_eq!(group.layout().arrows.len(), 1);
    }
}
