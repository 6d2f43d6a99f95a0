//! What each rank of a run did, and when.

use itertools::Itertools;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::style::RGBColor;
use serde::Deserialize;

use crate::drawing::{Drawing, at, flow, rectangle, text};
use crate::figure::{Axis, DOWN, LEFT, Legend, TICK, caption, figure};
use crate::palette::{PALE, QUIET};
use crate::{Error, Heading, Picture, Result, counted};

/// The widths of the two panels.
const HISTORY: f64 = 620.0;
const TOTALS: f64 = 200.0;
/// A rank with more events is drawn as the shares of so many equal spans of time.
const MOST_EVENTS: usize = 620;

/// As a generated MPI program writes it. Times are seconds.
#[derive(Debug, Clone, Deserialize)]
pub struct Profile {
    pub ranks: Vec<Record>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Record {
    pub rank: usize,
    pub compute: f64,
    pub pack: f64,
    pub wait: f64,
    pub bytes: u64,
    pub messages: u64,
    /// Each with its start and end. The later ones may be missing; the totals are whole.
    #[serde(default)]
    pub events: Vec<(Activity, f64, f64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Compute,
    Pack,
    Wait,
}

impl Activity {
    const ALL: [Activity; 3] = [Activity::Compute, Activity::Pack, Activity::Wait];

    fn name(self) -> &'static str {
        ["compute", "pack", "wait"][self as usize]
    }

    /// From Paul Tol's high-contrast scheme, which also holds in grey.
    fn colour(self) -> RGBColor {
        [
            RGBColor(0x00, 0x44, 0x88),
            RGBColor(0xBB, 0x55, 0x66),
            RGBColor(0xDD, 0xAA, 0x33),
        ][self as usize]
    }

    fn bar(self, [left, right]: [f64; 2], [top, bottom]: [f64; 2]) -> Drawing {
        let mut bar = Drawing::named(self.name());
        bar.area(rectangle(at(left, top), at(right, bottom)), self.colour());
        bar
    }
}

impl Record {
    fn totals(&self) -> [f64; 3] {
        [self.compute, self.pack, self.wait]
    }

    fn is_cut_short(&self) -> bool {
        self.events
            .iter()
            .map(|(_, start, end)| end - start)
            .sum::<f64>()
            < 0.98 * self.totals().iter().sum::<f64>() - 1e-5
    }

    /// Its events in a row of this height, where the panel's width stands for `length` seconds from `first` on.
    fn history(&self, first: f64, length: f64, height: f64) -> Drawing {
        let mut row = Drawing::named("events").with("data-rank", self.rank);
        row.area(rectangle(at(0.0, 0.0), at(HISTORY, height)), PALE);
        if self.events.len() <= MOST_EVENTS {
            for (activity, start, end) in &self.events {
                row.add(activity.bar(
                    [start, end].map(|time| (time - first) / length * HISTORY),
                    [0.0, height],
                ));
            }
            return row;
        }
        let mut spans = vec![[0.0; 3]; MOST_EVENTS];
        for (activity, start, end) in &self.events {
            let [start, end] =
                [start, end].map(|time| (time - first) / length * MOST_EVENTS as f64);
            for (span, shares) in spans
                .iter_mut()
                .enumerate()
                .take(end.ceil() as usize)
                .skip(start as usize)
            {
                shares[*activity as usize] += end.min(span as f64 + 1.0) - start.max(span as f64);
            }
        }
        for activity in Activity::ALL.into_iter().rev() {
            let steps = spans.iter().enumerate().flat_map(|(span, shares)| {
                let top =
                    height * (1.0 - shares[..=activity as usize].iter().sum::<f64>().min(1.0));
                [span, span + 1].map(|edge| at(edge as f64 * HISTORY / MOST_EVENTS as f64, top))
            });
            let mut shares = Drawing::named(activity.name());
            shares.area(
                steps
                    .chain([at(HISTORY, height), at(0.0, height)])
                    .collect(),
                activity.colour(),
            );
            row.add(shares);
        }
        row
    }

    fn sums(&self, length: f64, height: f64) -> Drawing {
        let mut row = Drawing::named("totals").with("data-rank", self.rank);
        let mut left = 0.0;
        for (activity, seconds) in Activity::ALL.into_iter().zip(self.totals()) {
            let right = left + seconds / length * TOTALS;
            row.add(
                activity
                    .bar([left, right], [0.0, height])
                    .with("data-seconds", seconds),
            );
            left = right;
        }
        if height >= TICK {
            let sent = format!(
                "{} in {}",
                amount(self.bytes),
                counted(self.messages as usize, "message")
            );
            row.write(
                at(TOTALS + 10.0, height / 2.0),
                text(sent, TICK).starting().coloured(QUIET),
            );
        }
        row
    }
}

fn amount(bytes: u64) -> String {
    match (bytes.max(1).ilog10() / 3).min(4) {
        0 => format!("{bytes} B"),
        power => {
            format!(
                "{:.1} {}B",
                bytes as f64 / 1000f64.powi(power as i32),
                ["k", "M", "G", "T"][power as usize - 1]
            )
        }
    }
}

impl Profile {
    fn check(&self) -> Result<()> {
        let wrong = |message: String| {
            Err(Error::refused(
                message,
                "give the file that TILEWRIGHT_PROFILE named in a run",
            ))
        };
        let is_time = |seconds: f64| (0.0..1e12).contains(&seconds);
        if self.ranks.is_empty() {
            return wrong("the profile has no rank".to_owned());
        } else if let Some(rank) = self.ranks.iter().map(|it| it.rank).duplicates().next() {
            return wrong(format!("the profile has rank {rank} twice"));
        }
        for record in &self.ranks {
            let is_span =
                |(_, start, end): &(_, f64, f64)| is_time(*start) && is_time(*end) && start <= end;
            if !record.totals().into_iter().all(is_time) || !record.events.iter().all(is_span) {
                return wrong(format!(
                    "rank {} has a time that is negative or out of range",
                    record.rank
                ));
            }
        }
        crate::messages::check(self.ranks.len())
    }

    pub fn picture(&self, heading: &Heading) -> Result<Picture> {
        self.check()?;
        let records = self
            .ranks
            .iter()
            .sorted_by_key(|record| record.rank)
            .collect_vec();
        let pitch = (480.0 / records.len() as f64).clamp(4.0, 38.0);
        let times = records
            .iter()
            .flat_map(|it| &it.events)
            .flat_map(|(_, start, end)| [*start, *end]);
        let (first, last) = times.minmax().into_option().unwrap_or_default();
        let length = (last - first).max(1e-6);
        let longest = records
            .iter()
            .map(|it| it.totals().iter().sum())
            .fold(1e-6, f64::max);
        let mut history = Drawing::named("panel");
        let mut totals = Drawing::named("panel");
        let bottom = pitch * records.len() as f64;
        let mut ticks = Vec::new();
        for (row, record) in records.iter().enumerate() {
            let top = at(0.0, pitch * (row as f64 + 0.12));
            history.place(top, record.history(first, length, 0.76 * pitch));
            totals.place(top, record.sums(longest, 0.76 * pitch));
            if row % (15.0 / pitch).ceil() as usize == 0 {
                ticks.push((
                    at(-4.0, pitch * (row as f64 + 0.5)),
                    record.rank.to_string(),
                ));
            }
        }
        history.add(
            Axis {
                name: "rank",
                ends: [at(-4.0, 0.0), at(-4.0, bottom)],
                outward: LEFT,
                ticks,
            }
            .draw(),
        );
        history.add(time_axis(
            "time since the first event",
            length,
            HISTORY,
            bottom + 2.0,
        ));
        totals.add(time_axis("total", longest, TOTALS, bottom + 2.0));
        totals.cover(at(0.0, 0.0), at(0.0, 0.45));
        caption(&mut history, 0.0, "Over time", &[]);
        caption(&mut totals, 0.0, "In all", &[]);
        let mut legend = Legend::default();
        let all: f64 = records.iter().flat_map(|it| it.totals()).sum();
        for activity in Activity::ALL {
            let seconds: f64 = records
                .iter()
                .map(|it| it.totals()[activity as usize])
                .sum();
            legend.swatch(
                activity.colour(),
                &format!(
                    "{}, {:.0} %",
                    activity.name(),
                    100.0 * seconds / all.max(1e-12)
                ),
            );
        }
        legend.swatch(PALE, "elsewhere, or not recorded");
        if records.iter().any(|it| it.events.len() > MOST_EVENTS) {
            legend.remark("short events are stacked by their share of the time");
        }
        if records.iter().any(|it| it.is_cut_short()) {
            legend.remark("the profile lacks the later events; the totals are whole");
        }
        let heading = heading.and([counted(records.len(), "rank")]);
        Ok(figure(
            &heading,
            flow([history, totals], f64::INFINITY, at(28.0, 0.0)),
            legend,
        ))
    }
}

/// From 0 to `length` seconds, in a unit that keeps the numbers short.
fn time_axis(name: &str, length: f64, width: f64, level: f64) -> Drawing {
    let (unit, factor) = [("µs", 1e6), ("ms", 1e3)]
        .into_iter()
        .find(|(_, factor)| length * factor < 2000.0)
        .unwrap_or(("s", 1.0));
    let values = RangedCoordf64::from(0.0..length * factor).key_points((width / 48.0) as usize + 1);
    let tick = |value: &f64| {
        (
            at(value / factor / length * width, level),
            ((value * 1e6).round() / 1e6).to_string(),
        )
    };
    let name = format!("{name} ({unit})");
    let ends = [at(0.0, level), at(width, level)];
    Axis {
        name: &name,
        ends,
        outward: DOWN,
        ticks: values.iter().map(tick).collect(),
    }
    .draw()
}
