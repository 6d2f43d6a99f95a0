//! A model as OpenScop.
//!
//! Clan's readers expect a scattering `[0, i, 1, j, 0]` in which positions and loops alternate, and
//! an equality for each output. Where a function has a floor, its relation gets a local variable
//! and inequalities instead.

use itertools::Itertools;
use tilewright_isl::plain::{self, Factor};
use tilewright_isl::{self as isl, Dim, Map, PwAff, Set};
use tilewright_model::{Access, Leaf, Loop, Result, Scop, StatementId, Tree, Write};

use super::syntax::Matrix;
use crate::spelling::{aligned, iterators};

/// `bodies` has the C of each statement, or is empty.
pub fn write_openscop(
    scop: &Scop,
    order: &Tree,
    context: &Set,
    bodies: &[String],
) -> Result<String> {
    let context = matrices(scop, &context.with_empty_tuple()?.to_nothing()?.reverse()?)?;
    let mut text = format!(
        "<OpenScop>\n\n# Language\nC\n\n{}",
        relation("CONTEXT", &context)
    );
    text += &match &scop.parameters[..] {
        [] => "# There are no parameters\n0\n\n".to_owned(),
        names => format!(
            "# The parameters have names\n1\n<strings>\n{}\n</strings>\n\n",
            names.join(" ")
        ),
    };
    text += &format!("# Statements\n{}\n\n", scop.statements.len());
    let mut times = Vec::new();
    collect_times(order, &mut Vec::new(), &mut 0, &mut times);
    let length = 2 * order.depth() + 1;
    for id in scop.statement_ids() {
        let mut scattering = Vec::new();
        let own = times
            .iter()
            .filter(|(leaf, _)| leaf.statement == id)
            .collect_vec();
        for (leaf, time) in &own {
            let is_split = own.len() > 1;
            scattering.extend(scattering_of(scop, leaf, time, is_split.then_some(length))?);
        }
        text += &statement(scop, id, scattering, bodies.get(id.0))?;
    }
    let arrays = scop
        .arrays
        .iter()
        .zip(1..)
        .map(|(array, number)| format!("{number} {}\n", array.name));
    if !scop.arrays.is_empty() {
        text += &format!(
            "<arrays>\n{}\n{}</arrays>\n\n",
            scop.arrays.len(),
            arrays.format("")
        );
    }
    Ok(text + "</OpenScop>\n")
}

/// For each loop around a leaf its position and itself, and then the leaf's own position.
type Time<'a> = Vec<(i64, Option<&'a Loop>)>;

fn collect_times<'a>(
    tree: &'a Tree,
    outer: &mut Time<'a>,
    position: &mut i64,
    times: &mut Vec<(&'a Leaf, Time<'a>)>,
) {
    match tree {
        Tree::Leaf(leaf) => times.push((leaf, [&outer[..], &[(*position, None)]].concat())),
        Tree::Loop(around, body) => {
            outer.push((*position, Some(around)));
            collect_times(body, outer, &mut 0, times);
            outer.pop();
        }
        Tree::Sequence(_) | Tree::Mark(..) => {
            for child in tree.children() {
                collect_times(child, outer, position, times);
            }
            return;
        }
    }
    *position += 1;
}

/// The parts of a statement that stands at several leaves need a `common_length`.
fn scattering_of(
    scop: &Scop,
    leaf: &Leaf,
    time: &Time,
    common_length: Option<usize>,
) -> Result<Vec<Matrix>> {
    let space = leaf.instances.space()?;
    let mut functions = Vec::new();
    for (position, around) in time {
        functions.push(PwAff::constant(&space, *position)?);
        functions.extend(around.map(|around| around.of(leaf.statement).clone()));
    }
    let mut instances = space.universe()?;
    if let Some(length) = common_length {
        functions.resize(length, PwAff::constant(&space, 0)?);
        instances = leaf.instances.gist(&scop[leaf.statement].domain)?;
    }
    of_functions(scop, &instances, &functions)
}

fn statement(
    scop: &Scop,
    id: StatementId,
    mut scattering: Vec<Matrix>,
    body: Option<&String>,
) -> Result<String> {
    let domain = &scop[id].domain;
    if scattering.is_empty() {
        scattering = of_functions(
            scop,
            &domain.space()?.universe()?,
            &[PwAff::constant(&domain.space()?, 0)?],
        )?;
    }
    let mut relations = vec![
        relation("DOMAIN", &matrices(scop, &domain.to_nothing()?.reverse()?)?),
        relation("SCATTERING", &scattering),
    ];
    for access in &scop[id].accesses {
        let matrices = of_access(scop, domain, access)?;
        if access.reads() {
            relations.push(relation("READ", &matrices));
        }
        match access.write {
            Write::Must => relations.push(relation("WRITE", &matrices)),
            Write::May => relations.push(relation("MAY_WRITE", &matrices)),
            Write::No => {}
        }
    }
    let name = &scop[id].name;
    let mut text = format!(
        "# {name}, and the number of its relations\n{}\n\n{}",
        relations.len(),
        relations.join("")
    );
    let names = iterators(scop, id);
    let names = names.iter().map(|name| format!("{name} ")).join("");
    let body = body.map_or(format!("{name}();"), |body| {
        body.split_whitespace().join(" ")
    });
    let count = scop[id].iterators.len();
    text += &format!(
        "# Its extensions\n1\n<body>\n{count}\n{}\n{body}\n</body>\n\n",
        names.trim_end()
    );
    Ok(text)
}

fn of_access(scop: &Scop, domain: &Set, access: &Access) -> Result<Vec<Matrix>> {
    let number = PwAff::constant(&domain.space()?, access.array.0 as i64 + 1)?;
    if !access.is_affine() {
        let elements = access.relation.gist_domain(domain)?;
        return matrices(scop, &number.to_map()?.flat_range_product(&elements)?);
    }
    let functions = [&number].into_iter().chain(access.affine_subscripts());
    let instances = access.relation.domain()?.gist(domain)?;
    of_functions(scop, &instances, &functions.cloned().collect_vec())
}

/// `{ x -> functions(x) : x in instances }`.
fn of_functions(scop: &Scop, instances: &Set, functions: &[PwAff]) -> Result<Vec<Matrix>> {
    let general = || matrices(scop, &Map::from_functions(instances, functions)?);
    if !instances.is_obviously_universe()? {
        return general();
    }
    let mut rows = Vec::new();
    for (position, function) in functions.iter().enumerate() {
        let Some(linear) = function.linear()? else {
            return general();
        };
        let mut row = vec![0; 1 + functions.len()];
        row[1 + position] = -1;
        row.extend(linear.coefficients);
        for name in &scop.parameters {
            let term = linear.parameters.iter().find(|(other, _)| other == name);
            row.push(term.map_or(0, |(_, factor)| *factor));
        }
        row.push(linear.constant);
        rows.push(row);
    }
    Ok(vec![Matrix {
        outputs: functions.len(),
        inputs: instances.rank()?,
        locals: 0,
        parameters: scop.parameters.len(),
        rows,
    }])
}

/// A matrix for each convex piece.
fn matrices(scop: &Scop, map: &Map) -> Result<Vec<Matrix>> {
    let (inputs, outputs) = (map.dim(Dim::In)?, map.dim(Dim::Out)?);
    let parameters = scop.parameters.len();
    let mut matrices = Vec::new();
    for piece in plain::constraints(&aligned(scop, &map.reverse()?.wrap()?)?)? {
        let mut rows = Rows {
            coordinates: outputs + inputs,
            parameters,
            floors: Vec::new(),
            done: Vec::new(),
        };
        for constraint in &piece {
            let (row, _) = rows.of_sum(&constraint.sum)?;
            rows.done.push((i64::from(!constraint.is_equality), row));
        }
        matrices.push(Matrix {
            outputs,
            inputs,
            locals: rows.floors.len(),
            parameters,
            rows: rows.in_columns(),
        });
    }
    if matrices.is_empty() {
        let mut never = vec![0; outputs + inputs + parameters + 2];
        never[outputs + inputs + parameters + 1] = 1;
        matrices.push(Matrix {
            outputs,
            inputs,
            locals: 0,
            parameters,
            rows: vec![never],
        });
    }
    Ok(matrices)
}

/// Rows while the number of local variables still grows. A row has the constant, the parameters,
/// the coordinates, and then the local variables so far.
struct Rows {
    coordinates: usize,
    parameters: usize,
    /// The dividend and the divisor of each local variable.
    floors: Vec<(Vec<i64>, i64)>,
    done: Vec<(i64, Vec<i64>)>,
}

impl Rows {
    /// The sum as a row over its common denominator.
    fn of_sum(&mut self, sum: &plain::Sum) -> Result<(Vec<i64>, i64)> {
        let mut terms = Vec::new();
        for term in sum {
            let column = match term.factors.first() {
                None => 0,
                Some(Factor::Parameter(position)) => 1 + position,
                Some(Factor::Coordinate(position)) => 1 + self.parameters + position,
                Some(Factor::Floor(quotient)) => self.column_of_floor(quotient)?,
            };
            terms.push((column, fraction(&term.coefficient)?));
        }
        let divisors = terms.iter().map(|(_, (_, divisor))| *divisor).unique();
        let common = { divisors }
            .try_fold(1i64, i64::checked_mul)
            .ok_or(isl::Error::Overflow)?;
        let mut row = Vec::new();
        for (column, (dividend, divisor)) in terms {
            row.resize(row.len().max(column + 1), 0);
            row[column] = dividend
                .checked_mul(common / divisor)
                .ok_or(isl::Error::Overflow)?;
        }
        Ok((row, common))
    }

    /// `q = floor(e / d)` is a variable with `0 <= e - d q <= d - 1`.
    fn column_of_floor(&mut self, quotient: &plain::Sum) -> Result<usize> {
        let floor = self.of_sum(quotient)?;
        let first_local = 1 + self.parameters + self.coordinates;
        if let Some(known) = self.floors.iter().position(|other| *other == floor) {
            return Ok(first_local + known);
        }
        let (mut remainder, divisor) = floor.clone();
        remainder.resize(first_local + self.floors.len(), 0);
        remainder.push(-divisor);
        let mut rest = remainder.iter().map(|factor| -factor).collect_vec();
        rest[0] += divisor - 1;
        self.done.extend([(1, remainder), (1, rest)]);
        self.floors.push(floor);
        Ok(first_local + self.floors.len() - 1)
    }

    /// In OpenScop's order of columns.
    fn in_columns(&self) -> Vec<Vec<i64>> {
        let mut rows = Vec::new();
        for (kind, row) in &self.done {
            let mut row = row.clone();
            row.resize(
                1 + self.parameters + self.coordinates + self.floors.len(),
                0,
            );
            let (front, variables) = row.split_at(1 + self.parameters);
            rows.push([&[*kind], variables, &front[1..], &front[..1]].concat());
        }
        rows.into_iter().unique().collect()
    }
}

/// Reads `-3/4` or `5`.
fn fraction(text: &str) -> Result<(i64, i64)> {
    let (dividend, divisor) = text.split_once('/').unwrap_or((text, "1"));
    let parts = dividend.parse().ok().zip(divisor.parse().ok());
    Ok(parts.ok_or(isl::Error::Overflow)?)
}

fn relation(kind: &str, parts: &[Matrix]) -> String {
    let mut text = format!("{kind}\n");
    if parts.len() > 1 {
        text += &format!("{}\n", parts.len());
    }
    for part in parts {
        let counts = [part.outputs, part.inputs, part.locals, part.parameters];
        let columns = counts.iter().sum::<usize>() + 2;
        text += &format!(
            "{} {columns} {}\n",
            part.rows.len(),
            counts.iter().join(" ")
        );
        for row in &part.rows {
            text += &format!(
                "{}\n",
                row.iter().map(|entry| format!(" {entry:4}")).join("")
            );
        }
    }
    text + "\n"
}
