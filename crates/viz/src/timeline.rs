//! What each rank of a run did, and when.
//!
//! Each rank has a row in two panels. The left one shows its events along the time, and the right
//! one its total for each activity.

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
        match self {
            Activity::Compute => "compute",
            Activity::Pack => "pack",
            Activity::Wait => "wait",
        }
    }

    /// From Paul Tol's high-contrast scheme, which also holds in grey.
    fn colour(self) -> RGBColor {
        match self {
            Activity::Compute => RGBColor(0x00, 0x44, 0x88),
            Activity::Pack => RGBColor(0xBB, 0x55, 0x66),
            Activity::Wait => RGBColor(0xDD, 0xAA, 0x33),
        }
    }

    fn bar(self, left: f64, right: f64, height: f64) -> Drawing {
        let mut bar = Drawing::named(self.name());
        bar.area(rectangle(at(left, 0.0), at(right, height)), self.colour());
        bar
    }
}

/// The time that the left panel shows, in seconds.
#[derive(Clone, Copy)]
struct Period {
    start: f64,
    length: f64,
}

impl Period {
    /// How far into the period `time` is, from 0 to 1.
    fn share(self, time: f64) -> f64 {
        (time - self.start) / self.length
    }
}

impl Record {
    fn seconds(&self, activity: Activity) -> f64 {
        match activity {
            Activity::Compute => self.compute,
            Activity::Pack => self.pack,
            Activity::Wait => self.wait,
        }
    }

    fn totals(&self) -> [f64; 3] {
        Activity::ALL.map(|activity| self.seconds(activity))
    }

    fn total(&self) -> f64 {
        self.totals().iter().sum()
    }

    /// Whether the events add up to clearly less than the totals.
    fn is_cut_short(&self) -> bool {
        let recorded: f64 = self.events.iter().map(|(_, start, end)| end - start).sum();
        recorded < 0.98 * self.total() - 1e-5
    }

    /// Its row in the left panel.
    fn history(&self, period: Period, height: f64) -> Drawing {
        let mut row = Drawing::named("events").with("data-rank", self.rank);
        row.area(rectangle(at(0.0, 0.0), at(HISTORY, height)), PALE);
        if self.events.len() > MOST_EVENTS {
            self.draw_stacked(&mut row, period, height);
            return row;
        }
        for &(activity, start, end) in &self.events {
            let left = period.share(start) * HISTORY;
            let right = period.share(end) * HISTORY;
            row.add(activity.bar(left, right, height));
        }
        row
    }

    /// The share of each of `MOST_EVENTS` equal slots of the period that went to an activity.
    fn shares(&self, period: Period, wanted: Activity) -> Vec<f64> {
        let mut shares = vec![0.0; MOST_EVENTS];
        for &(activity, start, end) in &self.events {
            if activity != wanted {
                continue;
            }
            let start = period.share(start) * MOST_EVENTS as f64;
            let end = period.share(end) * MOST_EVENTS as f64;
            let slots = shares.iter_mut().enumerate();
            for (slot, share) in slots.take(end.ceil() as usize).skip(start as usize) {
                *share += end.min(slot as f64 + 1.0) - start.max(slot as f64);
            }
        }
        shares
    }

    /// Draws the activities' shares on top of each other, as a stacked area chart.
    fn draw_stacked(&self, row: &mut Drawing, period: Period, height: f64) {
        let slot_edge = |slot: usize| slot as f64 * HISTORY / MOST_EVENTS as f64;
        let mut stacked = vec![0.0; MOST_EVENTS];
        let mut areas = Vec::new();
        for activity in Activity::ALL {
            let mut outline = Vec::new();
            for (slot, share) in self.shares(period, activity).into_iter().enumerate() {
                stacked[slot] += share;
                let top = height * (1.0 - f64::min(stacked[slot], 1.0));
                outline.extend([at(slot_edge(slot), top), at(slot_edge(slot + 1), top)]);
            }
            outline.extend([at(HISTORY, height), at(0.0, height)]);
            let mut area = Drawing::named(activity.name());
            area.area(outline, activity.colour());
            areas.push(area);
        }
        // Each area reaches down to the bottom, so the highest is painted first.
        for area in areas.into_iter().rev() {
            row.add(area);
        }
    }

    /// Its row in the right panel, whose width stands for `longest` seconds.
    fn sums(&self, longest: f64, height: f64) -> Drawing {
        let mut row = Drawing::named("totals").with("data-rank", self.rank);
        let mut left = 0.0;
        for activity in Activity::ALL {
            let seconds = self.seconds(activity);
            let right = left + seconds / longest * TOTALS;
            row.add(
                activity
                    .bar(left, right, height)
                    .with("data-seconds", seconds),
            );
            left = right;
        }
        if height >= TICK {
            let messages = counted(self.messages as usize, "message");
            let sent = text(format!("{} in {messages}", amount(self.bytes)), TICK);
            row.write(
                at(TOTALS + 10.0, height / 2.0),
                sent.starting().coloured(QUIET),
            );
        }
        row
    }
}

/// `512 B`, `1.5 kB`.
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
        } else if let Some(rank) = self
            .ranks
            .iter()
            .map(|record| record.rank)
            .duplicates()
            .next()
        {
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
        let period = self.period();
        let longest = records
            .iter()
            .map(|record| record.total())
            .fold(1e-6, f64::max);
        let pitch = (480.0 / records.len() as f64).clamp(4.0, 38.0);

        let mut history = Drawing::named("panel");
        let mut totals = Drawing::named("panel");
        for (row, record) in records.iter().enumerate() {
            let top = at(0.0, pitch * (row as f64 + 0.12));
            history.place(top, record.history(period, 0.76 * pitch));
            totals.place(top, record.sums(longest, 0.76 * pitch));
        }
        let below = pitch * records.len() as f64 + 2.0;
        history.add(rank_axis(&records, pitch));
        history.add(time_axis(
            "time since the first event",
            period.length,
            HISTORY,
            below,
        ));
        totals.add(time_axis("total", longest, TOTALS, below));
        // This makes it reach as high as the other panel's axis, so that the captions are level.
        totals.cover(at(0.0, 0.0), at(0.0, 0.45));
        caption(&mut history, 0.0, "Over time", &[]);
        caption(&mut totals, 0.0, "In all", &[]);

        let heading = heading.and([counted(records.len(), "rank")]);
        let body = flow([history, totals], f64::INFINITY, at(28.0, 0.0));
        Ok(figure(&heading, body, legend(&records)))
    }

    /// From the first event's start to the last one's end.
    fn period(&self) -> Period {
        let events = self.ranks.iter().flat_map(|record| &record.events);
        let times = events.flat_map(|&(_, start, end)| [start, end]);
        let (start, end) = times.minmax().into_option().unwrap_or_default();
        Period {
            start,
            length: (end - start).max(1e-6),
        }
    }
}

fn legend(records: &[&Record]) -> Legend {
    let mut legend = Legend::default();
    let all: f64 = records.iter().flat_map(|record| record.totals()).sum();
    for activity in Activity::ALL {
        let seconds: f64 = records.iter().map(|record| record.seconds(activity)).sum();
        let percent = 100.0 * seconds / all.max(1e-12);
        legend.swatch(
            activity.colour(),
            &format!("{}, {percent:.0} %", activity.name()),
        );
    }
    legend.swatch(PALE, "elsewhere, or not recorded");
    if records
        .iter()
        .any(|record| record.events.len() > MOST_EVENTS)
    {
        legend.remark("short events are stacked by their share of the time");
    }
    if records.iter().any(|record| record.is_cut_short()) {
        legend.remark("the profile lacks the later events; the totals are whole");
    }
    legend
}

fn rank_axis(records: &[&Record], pitch: f64) -> Drawing {
    let rows_for_a_label = (15.0 / pitch).ceil() as usize;
    let mut ticks = Vec::new();
    for (row, record) in records.iter().enumerate().step_by(rows_for_a_label) {
        ticks.push((
            at(-4.0, pitch * (row as f64 + 0.5)),
            record.rank.to_string(),
        ));
    }
    let axis = Axis {
        name: "rank",
        ends: [at(-4.0, 0.0), at(-4.0, pitch * records.len() as f64)],
        outward: LEFT,
        ticks,
    };
    axis.draw()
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
