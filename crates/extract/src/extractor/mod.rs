//! One walk over a region's statements, which builds the model as it goes.
//!
//! The walk carries a *domain*: the values of the loop counters for which the current code runs. A
//! loop adds a coordinate to it, and an affine `if` cuts it in two.
//!
//! ```text
//!                            { [] }
//! for (i = 0; i < n; i++)    { [i] : 0 <= i < n }
//!   if (i > 0)               { [i] : 0 < i < n }
//!     A[i] = 0;              a statement with this domain
//! ```
//!
//! Each child module adds one job to the [`Extractor`].

mod arrays;
mod bindings;
mod blocks;
mod bodies;
mod flat_loops;
mod loops;
mod parameters;
mod subscripts;

use std::collections::BTreeMap;
use std::mem::take;

use itertools::Itertools;
use tilewright_c::{Address, Guard, Site, SourceLoop};
use tilewright_isl::Space;
use tilewright_model::{
    Array, ArrayId, Assumption, Error, ExprKind, Names, Result, Scop, Span, Statement, StatementId,
    Tree, check_bounds,
};

use crate::flat::Shapes;
use crate::prune;
use crate::strips::{self, MergedLoop};
use crate::syntax::{
    Expr, Place, RegionSyntax, Stmt, Variable, VariableId, free_variables, to_c_operand,
};

pub struct Extractor {
    // What is known of the region as a whole.
    variables: Vec<Variable>,
    /// The origins of all arrays and scalars that the region assigns.
    written: Vec<Place>,
    /// The variables that are read anywhere but inside a loop that they count.
    free_variables: Vec<VariableId>,
    /// The rows of the flat arrays, as far as earlier attempts have found them.
    pub shapes: Shapes,
    /// The rows that were found without splitting any loop that is left, to split those by.
    earlier_shapes: Shapes,

    // Where the walk stands.
    /// The counters of the loops around the current statement, outermost first.
    counters: Vec<VariableId>,
    /// The integer variables that equal an expression of counters and parameters at this point.
    known_values: BTreeMap<VariableId, Expr>,
    /// The condition on data that each statement has to test, since an `if` around its loops does.
    predicate: Option<Expr>,
    /// Whether data decide if the current expression is evaluated.
    is_conditional: bool,

    // The model so far.
    names: Names,
    parameters: Vec<Parameter>,
    assumptions: Vec<Assumption>,
    arrays: Vec<Array>,
    /// For each array that the statements access, the origin of its places.
    origins: Vec<Place>,
    statements: Vec<Statement>,
    /// The statements that leave a counter's final value in its variable.
    exits: Vec<StatementId>,

    // The site so far.
    guards: Vec<Guard>,
    addresses: BTreeMap<ArrayId, Address>,
    /// The variables and blocks of memory that the arrays lie in.
    objects: Vec<Place>,
    loops: Vec<SourceLoop>,
    pub has_mixed_shapes: bool,
    merged_loops: Vec<MergedLoop>,
}

/// An integer expression that the region does not change, and its name in the model.
#[derive(Clone)]
struct Parameter {
    name: String,
    value: Expr,
}

impl Extractor {
    pub fn new(region: &RegionSyntax, shapes: Shapes, earlier_shapes: Shapes) -> Self {
        // An array or parameter of the same name would hide a function that is called.
        let mut names = Names::default();
        for expr in region.statements.iter().flat_map(Stmt::subexpressions) {
            if let ExprKind::Call(function, _) = &expr.kind {
                names.reserve(function);
            }
        }
        let assigned = region.statements.iter().flat_map(Stmt::assigned_places);
        Extractor {
            variables: region.variables.clone(),
            written: assigned.map(Place::origin).dedup().collect(),
            free_variables: free_variables(&region.statements),
            shapes,
            earlier_shapes,
            counters: Vec::new(),
            known_values: BTreeMap::new(),
            predicate: None,
            is_conditional: false,
            names,
            parameters: Vec::new(),
            assumptions: Vec::new(),
            arrays: Vec::new(),
            origins: Vec::new(),
            statements: Vec::new(),
            exits: Vec::new(),
            guards: region.guards.clone(),
            addresses: BTreeMap::new(),
            objects: Vec::new(),
            loops: Vec::new(),
            has_mixed_shapes: false,
            merged_loops: Vec::new(),
        }
    }

    /// Walks the whole region, and gives its original order.
    pub fn region(&mut self, region: &RegionSyntax) -> Result<Tree> {
        self.block(&region.statements, &Space::anonymous(0)?.universe()?)
    }

    /// Puts the model and the site together, once the walk is done. `written_loops` are all
    /// loops of the user's text.
    pub fn finish(
        mut self,
        region: &RegionSyntax,
        order: Tree,
        written_loops: &[Span],
    ) -> Result<(Scop, Site)> {
        self.declare_extents()?;
        self.watch_parameters(&region.watched)?;
        let mut scop = Scop {
            span: region.span,
            parameters: self
                .parameters
                .iter()
                .map(|parameter| parameter.name.clone())
                .collect(),
            assumptions: self.take_assumptions()?,
            arrays: take(&mut self.arrays),
            statements: take(&mut self.statements),
            order,
            given_dependences: None,
            names: take(&mut self.names),
        };
        if region.may_run_again {
            prune::keep_values_for_next_run(&mut scop)?;
        }
        prune::remove_dead(&mut scop, &self.exits)?;
        if scop.statements.is_empty() {
            let hint = "mark loops that assign something which the program uses afterwards";
            return Err(Error::unsupported(
                region.span,
                "this region computes nothing",
                hint,
            ));
        }
        strips::check(&scop, &self.merged_loops)?;
        for array in scop.array_ids() {
            check_bounds(&scop, array, &scop[array].elements()?, &[])?;
        }
        self.bind(&mut scop)?;

        let mut parameters = Vec::new();
        for parameter in &self.parameters {
            parameters.push(to_c_operand(&parameter.value, &self.variables)?);
        }
        for &span in written_loops {
            if !self.loops.iter().any(|modelled| modelled.span == span) {
                self.loops.push(SourceLoop {
                    span,
                    coordinate: 0,
                    statements: Vec::new(),
                    has_users_threads: false,
                });
            }
        }
        let site = Site {
            span: region.span,
            guards: self.guards.into_iter().unique().collect(),
            parameters,
            addresses: self.addresses,
            loops: self.loops,
            has_mixed_shapes: self.has_mixed_shapes,
            ..Site::default()
        };
        Ok((scop, site))
    }
}
