//! Galley against the script that a user would write instead. Run it with `scripts/bench.sh`.
//!
//! The two sides take turns on the same generated repository, with agents that return at once.

mod figures;
mod history;
mod landing;
mod project;
mod steps;
mod tasks;

fn main() {
    let groups: [(&str, fn()); 9] = [
        ("small", tasks::small),
        ("medium", tasks::medium),
        ("steps", steps::steps),
        ("landing", landing::landing),
        ("blocked", history::blocked),
        ("hook", history::hook),
        ("queue", tasks::queue),
        ("history", history::history),
        ("large", tasks::large),
    ];
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    println!("| what | Galley | against | ratio | target |\n|---|---|---|---|---|");
    for (name, run) in groups {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            run();
        }
    }
}
