//! GPU kernels as functions of the host, for the simulated device to call.

use tilewright_c::{
    self as c, DeviceCode, Expr, Function, FunctionKind, Item, Stmt, Storage, Type, call, declare,
    name,
};

use super::Tagger;

impl Tagger<'_> {
    /// The kernels, and under the name of their code a table of `tw_check_kernel`s.
    pub(super) fn device_code(&mut self, device: DeviceCode) -> Vec<Item> {
        // For CUDA, two phases with the same kernels share them.
        if !self.device_codes.insert(device.name.clone()) {
            return Vec::new();
        }
        let mut items = Vec::new();
        let mut table = Vec::new();
        for mut kernel in device.kernels {
            let mut has_barriers = false;
            c::visit_statements(&kernel.body, &mut |statement| {
                has_barriers |= *statement == Stmt::Barrier;
            });
            kernel.kind = FunctionKind::Static;
            kernel.name = format!("{}_{}", device.name, kernel.name);
            move_shared_arrays(&mut kernel.body);
            let kernel = self.function(kernel);
            let starter = starter(&kernel);
            table.push(c::list([name(&starter.name), has_barriers.into()]));
            items.extend([Item::Function(kernel), Item::Function(starter)]);
        }
        let kernels = declare(
            Type::named("tw_check_kernel").constant().array(),
            device.name,
        );
        items.push(Item::Variable(
            kernels.stored(Storage::Static).with_value(c::list(table)),
        ));
        items
    }
}

/// Each array in shared memory becomes a pointer to memory that the block's threads all get.
fn move_shared_arrays(body: &mut [Stmt]) {
    let mut count: usize = 0;
    c::rewrite_statements(body, &mut |statement| {
        if let Stmt::Declare(array) = statement
            && array.storage == Storage::Shared
            && let Type::Array(row, _) = &array.ty
        {
            let memory = call!("tw_check_shared", count, array.ty.clone().size());
            *statement = c::variable(row.clone().pointer(), &array.name, memory);
            count += 1;
        }
    });
}

/// A function that calls the kernel, given the address of each argument.
fn starter(kernel: &Function) -> Function {
    let mut arguments = Vec::new();
    for (position, parameter) in kernel.parameters.iter().enumerate() {
        let address = name("tw_arguments").at(position);
        arguments.push(address.cast(parameter.ty.clone().pointer()).dereference());
    }
    Function::new(
        FunctionKind::Static,
        format!("{}_start", kernel.name),
        vec![declare(Type::Void.pointer().pointer(), "tw_arguments")],
        vec![Expr::Call(kernel.name.clone(), arguments).into()],
    )
}
