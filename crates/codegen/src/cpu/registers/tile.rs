//! The innermost function: some steps on one register tile of cells.
//!
//! Its loops over rows and vectors have constant bounds and are unrolled, so the C compiler keeps
//! the whole array `tw_tile` in vector registers.

use tilewright_c::lower::computation;
use tilewright_c::{
    self as c, Execution, Expr, For, Function, FunctionKind, Item, Meaning, Stmt, Storage, Type,
    call, declare, field, name,
};
use tilewright_model::{self as model, BinaryOp, ExprKind, Lane, Result, UnaryOp};

use super::{Kernel, column_operand, row_operand};

/// Rows a power of two apart would compete for the same cache sets.
const ROW_PADDING: i64 = 16;

/// As many as a register tile has rows at most.
const UNROLLED: Execution = Execution::Unrolled(Some(8));

/// Steps may be reordered, and lanes without a cell compute too, so vectors of integers wrap.
fn wrapping(ty: model::Type) -> model::Type {
    if ty.is_integer() { ty.wrapping() } else { ty }
}

impl Kernel<'_> {
    /// The constants of the tile's shape, and the function `tw_registers<number>`.
    pub fn register_tile(&self) -> Result<Vec<Item>> {
        let vector_bytes = match self.block.vector_bytes {
            Some(bytes) => Expr::from(bytes),
            None => name("TW_VECTOR_BYTES"),
        };
        let lanes = self.own("lanes");
        let vectors = self.own("vectors");
        let shape = vec![
            field(&lanes, vector_bytes / self.product.lane_bytes()).with_comment("In a vector."),
            field(&vectors, call!("TW_TILE_VECTORS", self.block.vectors))
                .with_comment("In a row of the tile."),
            field(&self.own("width"), name(&vectors) * &lanes).with_comment("Its columns."),
            field(&self.own("pitch"), self.block.packed_steps + ROW_PADDING)
                .with_comment("The room for one row's packed operands."),
        ];
        let function = Function::new(
            FunctionKind::RegisterTile,
            self.own("registers"),
            self.tile_parameters(),
            self.tile_body()?,
        );
        let statement = &self.statement.name;
        Ok(vec![
            Item::Comment(format!("The shape of a register tile of {statement}.")),
            Item::Enum(shape),
            function.described(format!(
                "Makes some steps of {statement} on one register tile."
            )),
        ])
    }

    fn tile_parameters(&self) -> Vec<c::Declaration> {
        let mut parameters = vec![
            declare(Type::LONG, "tw_steps"),
            declare(Type::Void.pointer().constant().pointer(), "tw_cells"),
        ];
        for (number, term) in self.product.of_rows.iter().enumerate() {
            let row = Type::Data(term.ty).array_of(&self.own("pitch"));
            parameters.push(declare(row.pointer(), row_operand(number)));
        }
        for (number, term) in self.product.of_columns.iter().enumerate() {
            let panel = Type::Data(term.ty).constant().pointer();
            parameters.push(declare(panel, column_operand(number)));
        }
        parameters
    }

    fn tile_body(&self) -> Result<Vec<Stmt>> {
        let vectors = name(self.own("vectors"));
        let each_vector = |body: Vec<Stmt>| {
            let row = For::below("tw_v", &vectors, body).counted_in_int();
            let rows = For::below("tw_row", "TW_TILE_ROWS", vec![row.run(UNROLLED).into()]);
            Stmt::from(rows.counted_in_int().run(UNROLLED))
        };
        let row_of_cells = name("tw_cells").at("tw_row");
        let row_of_cells = row_of_cells.cast(Type::named("tw_vector").pointer());
        let in_memory = row_of_cells.at("tw_v").memory();
        let tile = Type::named("tw_vector").array_of(&vectors);
        let mut one_step = Vec::new();
        for number in 0..self.product.of_columns.len() {
            let width = name(self.own("width"));
            let panel = column_operand(number);
            let step_bytes = width * Type::Data(self.product.of_columns[number].ty).size();
            one_step.push(call!("TW_PREFETCH_STEP", &panel, "tw_step", step_bytes).into());
        }
        one_step.push(each_vector(self.update()?));
        Ok(vec![
            self.vector_type("tw_vector", self.cell_type()),
            declare(tile.array_of("TW_TILE_ROWS"), "tw_tile").into(),
            each_vector(vec![in_register().assign(&in_memory).into()]),
            For::below("tw_step", "tw_steps", one_step).into(),
            each_vector(vec![in_memory.assign(in_register()).into()]),
        ])
    }

    /// Whether C's operators on whole vectors compute the update. If not it goes lane by lane.
    fn is_vector_arithmetic(&self) -> bool {
        use BinaryOp::*;
        self.product.value.walk().all(|part| {
            let is_plain = match part.kind {
                ExprKind::Binary(Divide, _) => wrapping(part.ty) == part.ty,
                ExprKind::Binary(operator, _) => {
                    matches!(
                        operator,
                        Add | Subtract | Multiply | BitAnd | BitOr | BitXor
                    )
                }
                ExprKind::Unary(operator, _) => operator == UnaryOp::Negate,
                ExprKind::Leaf(_) | ExprKind::Integer(_) | ExprKind::Real(_) => true,
                _ => false,
            };
            is_plain && part.ty == self.cell_type()
        })
    }

    fn lane_type(&self, ty: model::Type) -> model::Type {
        if self.is_vector_arithmetic() {
            wrapping(ty)
        } else {
            ty
        }
    }

    fn vector_type(&self, type_name: &str, element: model::Type) -> Stmt {
        let lane = Box::new(Type::Data(self.lane_type(element)));
        let vector = Type::Vector(lane, Box::new(name(self.own("lanes"))));
        declare(vector, type_name).stored(Storage::Typedef).into()
    }

    /// One step on the vector `tw_tile[tw_row][tw_v]`.
    fn update(&self) -> Result<Vec<Stmt>> {
        let mut body = Vec::new();
        for (number, term) in self.product.of_columns.iter().enumerate() {
            let type_name = format!("tw_vector{number}");
            body.push(self.vector_type(&type_name, term.ty));
            let vector = Type::named(type_name).constant();
            let panel = name(column_operand(number)).cast(vector.clone().pointer());
            let position = name("tw_step") * &self.own("vectors") + "tw_v";
            let loaded = panel.at(position).memory();
            body.push(c::variable(vector, format!("tw_columns{number}"), loaded));
        }
        let vector = Type::named("tw_vector");
        body.push(c::variable(
            vector.clone().constant(),
            "tw_old",
            in_register(),
        ));

        if self.is_vector_arithmetic() {
            let whole = |vector: Expr| vector.marked(Meaning::Vector);
            let value = self.new_value(&self.product.value, &whole)?;
            body.push(whole(in_register()).assign(value).into());
            return Ok(body);
        }
        let reduction = self.statement.reduction;
        let value = if reduction.is_some_and(|reduction| reduction.operator.may_overflow()) {
            self.product.value.wrapping_at(&Lane::Accumulator)
        } else {
            self.product.value.clone()
        };
        let value = self.new_value(&value, &|vector| vector.at("tw_lane"))?;
        let one_lane = name("tw_new").at("tw_lane").assign(value);
        let lanes = For::below("tw_lane", &self.own("lanes"), vec![one_lane.into()]);
        body.push(c::variable(vector, "tw_new", "tw_old"));
        body.push(lanes.counted_in_int().into());
        body.push(in_register().assign("tw_new").into());
        Ok(body)
    }

    /// The update's value, in which each vector stands as `part` gives it: whole, or one lane.
    fn new_value(&self, value: &model::Expr<Lane>, part: &dyn Fn(Expr) -> Expr) -> Result<Expr> {
        computation(value, &|leaf, ty| {
            Ok(match leaf {
                Lane::Accumulator => {
                    part(name("tw_old")).marked(Meaning::Accumulator(self.statement.name.clone()))
                }
                Lane::Column(number) => {
                    part(name(format!("tw_columns{number}"))).marked(Meaning::Prepared)
                }
                Lane::Row(number) => {
                    let packed = name(row_operand(*number)).at("tw_row").at("tw_step");
                    let packed = packed.marked(Meaning::Prepared);
                    if self.lane_type(ty) == ty {
                        packed
                    } else {
                        packed.cast(Type::Data(self.lane_type(ty)))
                    }
                }
            })
        })
    }
}

fn in_register() -> Expr {
    name("tw_tile").at("tw_row").at("tw_v")
}
