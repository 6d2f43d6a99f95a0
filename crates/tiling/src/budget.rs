//! How much work one step of the search may do.

use tilewright_isl::{Budget, with_budget};

/// isl operations for one way to schedule one group of statements: a second or two.
pub const BUDGET: u64 = 6_000_000;
/// More operations than any command has.
const PLENTY_OF_OPERATIONS: u64 = 1 << 40;

/// The operations that the budget in force has left. Without one there are plenty.
pub fn operations_left() -> u64 {
    Budget::left().map_or(PLENTY_OF_OPERATIONS, |left| left.operations)
}

/// Whether a step that starts here could spend `price` isl operations.
pub fn can_pay(price: u64) -> bool {
    price <= BUDGET.min(operations_left())
}

/// Runs `work` with the operations in `account` at most, and takes what it spends out of that.
pub fn draw_on<T>(account: &mut u64, work: impl FnOnce() -> T) -> T {
    with_budget(*account, || {
        let before = operations_left();
        let result = work();
        *account = account.saturating_sub(before.saturating_sub(operations_left()));
        result
    })
}
