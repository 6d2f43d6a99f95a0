//! The operations on schedule trees, with isl's scheduler and its dataflow analysis.

use tilewright_isl::{Flow, Fusion, Schedule, ScheduleConstraints, UnionMap, UnionSet, iscc};

operations! {
    /// The tree in isl's own spelling, on one line.
    fn schedule_read(schedule: Schedule) -> Schedule { schedule }
    /// The tree of one band that runs the instances in the order of `{ instance -> time }`.
    fn schedule_from_map(times: UnionMap) -> Schedule { iscc::tree_of(&times)? }
    /// A tree that keeps the order of `validity`, and runs the pairs of `proximity` close together.
    fn schedule_compute(instances: UnionSet, validity: UnionMap, proximity: UnionMap, fuses: bool) -> Schedule {
        let fusion = if fuses { Fusion::Greedy } else { Fusion::Minimal };
        ScheduleConstraints { instances, validity, proximity, fusion }.solve()?
    }
    /// `one`, and then `other`.
    fn schedule_sequence(one: Schedule, other: Schedule) -> Schedule { one.sequence(&other)? }
    /// The instances at the root.
    fn schedule_domain(schedule: Schedule) -> UnionSet { schedule.instances()? }
    /// `{ instance -> time }`.
    fn schedule_map(schedule: Schedule) -> UnionMap {
        schedule.to_map()?.intersect_domain(&schedule.instances()?)?
    }
    /// The tree as indented YAML.
    fn schedule_yaml(schedule: Schedule) -> String { schedule.to_yaml()? }
    /// `{ write -> read }` for the last write before each read, and the reads that have none.
    fn schedule_dataflow(schedule: Schedule, reads: UnionMap, writes: UnionMap) -> (UnionMap, UnionMap) {
        let flow = Flow::compute(&reads, &writes, &UnionMap::from_maps([])?, &schedule)?;
        let mut dependences = Vec::new();
        for with_element in flow.dependences.maps()? {
            dependences.push(with_element.range_factor_domain()?);
        }
        (UnionMap::from_maps(&dependences)?, flow.without_source)
    }
}
