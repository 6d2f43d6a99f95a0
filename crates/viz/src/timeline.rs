//! What each rank of a run did, and when.
//!
//! Each rank has a row in two panels. The history panel on the left shows the rank's events on a
//! time axis. The totals panel on the right shows how long the rank spent on each activity.
//! Lengths in the picture are in pixels.

use itertools::Itertools;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::style::RGBColor;
use serde::Deserialize;

use crate::drawing::{Drawing, Point, at, flow, rectangle, text};
use crate::figure::{Axis, DOWN, LEFT, Legend, TICK_FONT_SIZE, caption, figure};
use crate::palette::{PALE, QUIET};
use crate::{Canvas, Error, Heading, Picture, Result, counted};

const HISTORY_WIDTH: f64 = 620.0;
const TOTALS_WIDTH: f64 = 200.0;
const PANEL_GAP: f64 = 28.0;

/// The rows share this height, as far as the limits on a row's pitch allow. The pitch is the
/// distance from the top of one row to the top of the next.
const PREFERRED_PANEL_HEIGHT: f64 = 480.0;
const MIN_ROW_PITCH: f64 = 4.0;
const MAX_ROW_PITCH: f64 = 38.0;
/// The fractions of the pitch that a bar fills, and that stay empty above the bar.
const BAR_FRACTION: f64 = 0.76;
const BAR_MARGIN_FRACTION: f64 = 0.12;

/// The gaps between the rows and what stands beside or below them.
const RANK_AXIS_GAP: f64 = 4.0;
const TIME_AXIS_GAP: f64 = 2.0;
const TRAFFIC_LABEL_GAP: f64 = 10.0;
/// The room that one label needs along each axis.
const RANK_LABEL_HEIGHT: f64 = 15.0;
const TIME_LABEL_WIDTH: f64 = 48.0;

/// With more events than this, the bars of a row would be thinner than a pixel on average, so the
/// row is drawn as a stacked area chart.
const MAX_EVENTS_AS_BARS: usize = 620;
/// A stacked area chart cuts the time axis into this many equal slots, each one pixel wide.
const SLOT_COUNT: usize = 620;

/// The shortest time that an axis spans, which keeps an empty profile from dividing by zero.
const MIN_AXIS_SECONDS: f64 = 1e-6;
/// A time from here on can only come from a damaged file.
const MAX_SECONDS: f64 = 1e12;

/// The file that a generated MPI program writes when `TILEWRIGHT_PROFILE` is set.
#[derive(Debug, Clone, Deserialize)]
pub struct Profile {
    pub ranks: Vec<Record>,
}

/// What one rank did. Times are in seconds.
///
/// ```json
/// {"rank": 0, "compute": 0.5, "pack": 0.1, "wait": 0.2, "bytes": 4096, "messages": 2,
///  "events": [["pack", 0.0, 0.1], ["wait", 0.1, 0.3], ["compute", 0.3, 0.8]]}
/// ```
#[derive(Debug, Clone, Deserialize)]
pub struct Record {
    pub rank: usize,
    pub compute: f64,
    pub pack: f64,
    pub wait: f64,
    pub bytes: u64,
    pub messages: u64,
    /// Each event is an activity, its start and its end. The list may stop before the run does,
    /// but `compute`, `pack` and `wait` always cover the whole run.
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

    /// The colours are Paul Tol's high-contrast scheme, and stay distinct when printed in grey.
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
    fn fraction_at(self, time: f64) -> f64 {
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

    fn seconds_by_activity(&self) -> [f64; 3] {
        Activity::ALL.map(|activity| self.seconds(activity))
    }

    fn total_seconds(&self) -> f64 {
        self.seconds_by_activity().iter().sum()
    }

    /// Whether the list of events stops early: the events add up to clearly less than the total.
    fn is_cut_short(&self) -> bool {
        // These two leave room for the rounding of the times in the file.
        const MIN_RECORDED_FRACTION: f64 = 0.98;
        const SLACK_SECONDS: f64 = 1e-5;
        let recorded: f64 = self.events.iter().map(|(_, start, end)| end - start).sum();
        recorded < MIN_RECORDED_FRACTION * self.total_seconds() - SLACK_SECONDS
    }

    fn has_too_many_events_for_bars(&self) -> bool {
        self.events.len() > MAX_EVENTS_AS_BARS
    }

    /// This rank's row in the history panel.
    fn history_row(&self, period: Period, size: Point) -> Drawing {
        let Point {
            x: width,
            y: height,
        } = size;
        let mut row = Drawing::named("events").with("data-rank", self.rank);
        row.area(rectangle(at(0.0, 0.0), size), PALE);
        if self.has_too_many_events_for_bars() {
            self.draw_stacked(&mut row, period, size);
            return row;
        }
        for &(activity, start, end) in &self.events {
            let left = period.fraction_at(start) * width;
            let right = period.fraction_at(end) * width;
            row.add(activity.bar(left, right, height));
        }
        row
    }

    /// For each slot of the period, the fraction of the slot that this rank spent on `wanted`.
    ///
    /// An event from slot 1.5 to slot 3.25 adds 0.5 to slot 1, 1 to slot 2 and 0.25 to slot 3.
    fn slot_shares(&self, period: Period, wanted: Activity) -> Vec<f64> {
        let mut shares = vec![0.0; SLOT_COUNT];
        for &(activity, start, end) in &self.events {
            if activity != wanted {
                continue;
            }
            let start = period.fraction_at(start) * SLOT_COUNT as f64;
            let end = period.fraction_at(end) * SLOT_COUNT as f64;
            let touched_slots = start as usize..(end.ceil() as usize).min(SLOT_COUNT);
            for slot in touched_slots {
                let overlap_start = start.max(slot as f64);
                let overlap_end = end.min(slot as f64 + 1.0);
                shares[slot] += overlap_end - overlap_start;
            }
        }
        shares
    }

    /// Draws a stacked area chart: in each slot, an activity is as high as its share of the slot.
    fn draw_stacked(&self, row: &mut Drawing, period: Period, size: Point) {
        let Point {
            x: width,
            y: height,
        } = size;
        let slot_edge = |slot: usize| slot as f64 * width / SLOT_COUNT as f64;
        let mut stacked = vec![0.0; SLOT_COUNT];
        let mut areas = Vec::new();
        for activity in Activity::ALL {
            let mut outline = Vec::new();
            for (slot, share) in self.slot_shares(period, activity).into_iter().enumerate() {
                stacked[slot] += share;
                let top = height * (1.0 - f64::min(stacked[slot], 1.0));
                outline.extend([at(slot_edge(slot), top), at(slot_edge(slot + 1), top)]);
            }
            outline.extend([size, at(0.0, height)]);
            let mut area = Drawing::named(activity.name());
            area.area(outline, activity.colour());
            areas.push(area);
        }
        // Each area reaches down to the bottom, so the highest is painted first.
        for area in areas.into_iter().rev() {
            row.add(area);
        }
    }

    /// This rank's row in the totals panel. The panel's width stands for `longest` seconds.
    fn totals_row(&self, longest: f64, size: Point) -> Drawing {
        let Point {
            x: width,
            y: height,
        } = size;
        let mut row = Drawing::named("totals").with("data-rank", self.rank);
        let mut left = 0.0;
        for activity in Activity::ALL {
            let seconds = self.seconds(activity);
            let right = left + seconds / longest * width;
            row.add(
                activity
                    .bar(left, right, height)
                    .with("data-seconds", seconds),
            );
            left = right;
        }
        if height >= TICK_FONT_SIZE {
            let messages = counted(self.messages as usize, "message");
            let sent = text(
                format!("{} in {messages}", format_bytes(self.bytes)),
                TICK_FONT_SIZE,
            );
            row.write(
                at(width + TRAFFIC_LABEL_GAP, height / 2.0),
                sent.starting().coloured(QUIET),
            );
        }
        row
    }
}

/// A size with a decimal prefix, such as `512 B` or `1.5 kB`.
fn format_bytes(bytes: u64) -> String {
    const PREFIXES: [&str; 4] = ["k", "M", "G", "T"];
    let power_of_1000 = (bytes.max(1).ilog(1000) as usize).min(PREFIXES.len());
    if power_of_1000 == 0 {
        return format!("{bytes} B");
    }
    let scaled = bytes as f64 / 1000f64.powi(power_of_1000 as i32);
    format!("{scaled:.1} {}B", PREFIXES[power_of_1000 - 1])
}

impl Profile {
    /// Refuses a profile that no run could have written, or that has too many ranks to draw.
    fn check(&self) -> Result<()> {
        let wrong = |message: String| {
            Err(Error::refused(
                message,
                "give the file that TILEWRIGHT_PROFILE named in a run",
            ))
        };
        let is_time = |seconds: f64| (0.0..MAX_SECONDS).contains(&seconds);
        if self.ranks.is_empty() {
            return wrong("the profile has no rank".to_owned());
        }
        let rank_numbers = self.ranks.iter().map(|record| record.rank);
        if let Some(rank) = rank_numbers.duplicates().next() {
            return wrong(format!("the profile has rank {rank} twice"));
        }
        for record in &self.ranks {
            let is_span =
                |(_, start, end): &(_, f64, f64)| is_time(*start) && is_time(*end) && start <= end;
            if !record.seconds_by_activity().into_iter().all(is_time)
                || !record.events.iter().all(is_span)
            {
                return wrong(format!(
                    "rank {} has a time that is negative or out of range",
                    record.rank
                ));
            }
        }
        crate::messages::check_rank_count(self.ranks.len())
    }

    pub fn picture(&self, canvas: &Canvas, heading: &Heading) -> Result<Picture> {
        self.check()?;
        let records = self
            .ranks
            .iter()
            .sorted_by_key(|record| record.rank)
            .collect_vec();
        let period = self.period();
        let longest = records
            .iter()
            .map(|record| record.total_seconds())
            .fold(MIN_AXIS_SECONDS, f64::max);
        let pitch =
            (PREFERRED_PANEL_HEIGHT / records.len() as f64).clamp(MIN_ROW_PITCH, MAX_ROW_PITCH);
        let bar_height = BAR_FRACTION * pitch;
        let history_bar = at(HISTORY_WIDTH * canvas.zoom, bar_height);
        let totals_bar = at(TOTALS_WIDTH * canvas.zoom, bar_height);

        let mut history = Drawing::named("panel");
        let mut totals = Drawing::named("panel");
        for (row, record) in records.iter().enumerate() {
            let top = at(0.0, pitch * (row as f64 + BAR_MARGIN_FRACTION));
            history.place(top, record.history_row(period, history_bar));
            totals.place(top, record.totals_row(longest, totals_bar));
        }
        let below = pitch * records.len() as f64 + TIME_AXIS_GAP;
        history.add(rank_axis(&records, pitch));
        history.add(time_axis(
            "time since the first event",
            period.length,
            history_bar.x,
            below,
        ));
        totals.add(time_axis("total", longest, totals_bar.x, below));
        // A caption goes above whatever its panel covers. This invisible dot makes the totals panel
        // reach as high as the history panel's rank axis, so that the two captions are level.
        totals.cover(at(0.0, 0.0), at(0.0, 0.45));
        caption(&mut history, 0.0, "Over time", &[]);
        caption(&mut totals, 0.0, "In all", &[]);

        let heading = heading.and([counted(records.len(), "rank")]);
        let body = flow(
            [history, totals],
            canvas.at_most(f64::INFINITY),
            at(PANEL_GAP, PANEL_GAP),
        );
        Ok(figure(canvas, &heading, body, legend(&records)))
    }

    /// The time from the start of the first event of any rank to the end of the last event.
    fn period(&self) -> Period {
        let events = self.ranks.iter().flat_map(|record| &record.events);
        let times = events.flat_map(|&(_, start, end)| [start, end]);
        let (start, end) = times.minmax().into_option().unwrap_or_default();
        Period {
            start,
            length: (end - start).max(MIN_AXIS_SECONDS),
        }
    }
}

fn legend(records: &[&Record]) -> Legend {
    let mut legend = Legend::default();
    /// Keeps a profile whose times are all zero from dividing by zero.
    const MIN_DIVISOR_SECONDS: f64 = 1e-12;
    let all_seconds: f64 = records
        .iter()
        .flat_map(|record| record.seconds_by_activity())
        .sum();
    for activity in Activity::ALL {
        let seconds: f64 = records.iter().map(|record| record.seconds(activity)).sum();
        let percent = 100.0 * seconds / all_seconds.max(MIN_DIVISOR_SECONDS);
        legend.swatch(
            activity.colour(),
            &format!("{}, {percent:.0} %", activity.name()),
        );
    }
    legend.swatch(PALE, "elsewhere, or not recorded");
    if records
        .iter()
        .any(|record| record.has_too_many_events_for_bars())
    {
        legend.remark("short events are stacked by their share of the time");
    }
    if records.iter().any(|record| record.is_cut_short()) {
        legend.remark("the profile lacks the later events; the totals are whole");
    }
    legend
}

fn rank_axis(records: &[&Record], pitch: f64) -> Drawing {
    let rows_for_a_label = (RANK_LABEL_HEIGHT / pitch).ceil() as usize;
    let mut ticks = Vec::new();
    for (row, record) in records.iter().enumerate().step_by(rows_for_a_label) {
        ticks.push((
            at(-RANK_AXIS_GAP, pitch * (row as f64 + 0.5)),
            record.rank.to_string(),
        ));
    }
    let axis = Axis {
        name: "rank",
        ends: [
            at(-RANK_AXIS_GAP, 0.0),
            at(-RANK_AXIS_GAP, pitch * records.len() as f64),
        ],
        outward: LEFT,
        ticks,
    };
    axis.draw()
}

/// An axis from 0 to `length` seconds, at the height `level`, in a unit that keeps labels short.
fn time_axis(name: &str, length: f64, width: f64, level: f64) -> Drawing {
    /// An axis that would reach this number takes the next larger unit.
    const LABEL_LIMIT: f64 = 2000.0;
    let (unit, units_per_second) = [("µs", 1e6), ("ms", 1e3)]
        .into_iter()
        .find(|(_, units_per_second)| length * units_per_second < LABEL_LIMIT)
        .unwrap_or(("s", 1.0));
    let max_ticks = (width / TIME_LABEL_WIDTH) as usize + 1;
    let values = RangedCoordf64::from(0.0..length * units_per_second).key_points(max_ticks);
    let tick = |value: &f64| {
        let x = value / units_per_second / length * width;
        // Rounding to six decimals prints 0.30000000000000004 as 0.3.
        let rounded = (value * 1e6).round() / 1e6;
        (at(x, level), rounded.to_string())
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
