//! Measures a whole CI job, from the event to the posted review.

use std::{thread, time::Duration};

use crate::{
    meter::best_of,
    row,
    shop::{self, LARGE, MEDIUM},
    support::{GitHub, GitLab},
};

pub fn measure() {
    for forge in [GitHub, GitLab] {
        for size in [MEDIUM, LARGE] {
            let cost = best_of(5, || shop::review(&shop::pull_request(forge, size)));
            row(&format!("{} files on {forge:?}", size.0), cost);
        }
        let pull = shop::pull_request(forge, LARGE);
        shop::review(&pull);
        row(
            "  requests to the API",
            pull.server
                .requests()
                .iter()
                .filter(|request| !request.is_git())
                .count(),
        );
        row(
            "  hunks read",
            format!("{} of {}", shop::hunks_read(&pull), LARGE.1),
        );
    }
    for size in [MEDIUM, LARGE] {
        let [instant, slow] = [Duration::ZERO, Duration::from_secs(1)].map(|delay| {
            best_of(3, || {
                let pull = shop::pull_request(GitHub, size);
                pull.model.script(move |_| {
                    thread::sleep(delay);
                    None
                });
                shop::review(&pull)
            })
        });
        let added = format!("{:.0} ms", slow.wall_ms - instant.wall_ms);
        row(
            &format!("added to {} files by a model that takes 1 s", size.0),
            added,
        );
    }
}
