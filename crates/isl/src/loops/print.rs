//! Printing loops as C, with closures for loops and statements.
//!
//! isl walks the tree, and calls back at each loop or statement for which the [`Style`] has a
//! closure. The closure adds lines to a [`Printer`], and may hand nodes back to isl. Neither an
//! error nor a panic can pass through isl's frames, so a `Barrier` holds it until isl returns.

use std::ffi::{CString, c_char, c_int};

use super::Node;
use crate::binding::{Argument, Current, Raw, Returned};
use crate::callback::Barrier;
use crate::{Error, Result, Schedule, context};

type Callback = unsafe extern "C" fn(Raw, Raw, Raw, Raw) -> Raw;

unsafe extern "C" {
    fn isl_printer_to_str(context: Raw) -> Raw;
    fn isl_printer_free(printer: Raw) -> Raw;
    fn isl_printer_set_output_format(printer: Raw, format: c_int) -> Raw;
    fn isl_printer_set_yaml_style(printer: Raw, style: c_int) -> Raw;
    fn isl_printer_get_str(printer: Raw) -> *mut c_char;
    fn isl_printer_start_line(printer: Raw) -> Raw;
    fn isl_printer_end_line(printer: Raw) -> Raw;
    fn isl_printer_print_str(printer: Raw, text: *const c_char) -> Raw;
    fn isl_printer_print_schedule(printer: Raw, schedule: Raw) -> Raw;
    fn isl_printer_indent(printer: Raw, columns: c_int) -> Raw;
    fn isl_ast_print_options_alloc(context: Raw) -> Raw;
    fn isl_ast_print_options_set_print_for(options: Raw, print: Callback, user: Raw) -> Raw;
    fn isl_ast_print_options_set_print_user(options: Raw, print: Callback, user: Raw) -> Raw;
    fn isl_ast_node_copy(node: Raw) -> Raw;
    fn isl_ast_node_print(node: Raw, printer: Raw, options: Raw) -> Raw;
    fn isl_ast_node_for_print(node: Raw, printer: Raw, options: Raw) -> Raw;
}

object!(
    Options,
    isl_ast_print_options_free,
    isl_ast_print_options_copy
);

type Print<'a> = Box<dyn Fn(&Node, &mut Printer) -> Result<()> + 'a>;

/// How loops and statements are printed. What has no closure is printed as isl does.
///
/// ```
/// use tilewright_isl::loops::{Builder, Style};
///
/// let loops = Builder::new().scan_map(&"{ S[i] -> [i] : 0 <= i <= 7 }".parse()?)?;
/// let pascal = Style::new().for_nodes(|node, out| {
///     let (first, last) = (node.first()?.to_c()?, node.condition()?.operand(1)?.to_c()?);
///     out.line(&format!("for {} := {first} to {last} do", node.iterator()?.to_c()?))?;
///     out.indented(|out| out.node(&node.body()?))
/// });
/// assert_eq!(pascal.print(&loops)?, "for c0 := 0 to 7 do\n  S(c0);\n");
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
#[derive(Default)]
pub struct Style<'a> {
    for_nodes: Option<Print<'a>>,
    user_nodes: Option<Print<'a>>,
    has_all_braces: bool,
}

/// One closure during one [`Style::print`].
struct Hook<'a> {
    print: &'a Print<'a>,
    barrier: &'a Barrier,
}

impl Hook<'_> {
    /// The pointer that isl passes on to [`print_node`].
    fn as_user_data(&self) -> Raw {
        std::ptr::from_ref(self).cast_mut().cast()
    }
}

/// The text so far, which a closure of a [`Style`] adds to.
pub struct Printer {
    /// Null after a failure, which isl's functions pass on.
    raw: Raw,
    options: Options,
}

impl<'a> Style<'a> {
    /// isl's own style.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `print` print each loop, with its body.
    pub fn for_nodes(self, print: impl Fn(&Node, &mut Printer) -> Result<()> + 'a) -> Self {
        Style {
            for_nodes: Some(Box::new(print)),
            ..self
        }
    }

    /// Has `print` print each statement. Several C statements need braces of their own.
    pub fn user_nodes(self, print: impl Fn(&Node, &mut Printer) -> Result<()> + 'a) -> Self {
        Style {
            user_nodes: Some(Box::new(print)),
            ..self
        }
    }

    /// Puts braces around every body, so that a closure may print several statements for one.
    #[doc(hidden)]
    pub fn with_all_braces(self) -> Self {
        Style {
            has_all_braces: true,
            ..self
        }
    }

    /// The node as text, without braces around the whole.
    pub fn print(&self, node: &Node) -> Result<String> {
        const FORMAT_C: c_int = 4;
        set_option!(isl_options_set_ast_print_outermost_block, 0);
        set_option!(
            isl_options_set_ast_always_print_block,
            usize::from(self.has_all_braces)
        );
        let barrier = &Barrier::default();
        let hook = |print| Hook { print, barrier };
        let for_hook = self.for_nodes.as_ref().map(hook);
        let user_hook = self.user_nodes.as_ref().map(hook);
        // SAFETY: the hooks outlive the printer, and so do the printers that the closures borrow.
        let mut out = unsafe {
            let mut options = isl_ast_print_options_alloc(context::raw());
            if let Some(hook) = &for_hook {
                options =
                    isl_ast_print_options_set_print_for(options, print_node, hook.as_user_data());
            }
            if let Some(hook) = &user_hook {
                options =
                    isl_ast_print_options_set_print_user(options, print_node, hook.as_user_data());
            }
            let options = Options::adopt(options)?;
            let raw = isl_printer_set_output_format(isl_printer_to_str(context::raw()), FORMAT_C);
            Printer { raw, options }
        };
        // SAFETY: the printer is alive unless printing failed.
        let text = out
            .node(node)
            .and_then(|()| unsafe { String::adopt(isl_printer_get_str(out.raw)) });
        barrier.finish(text)
    }
}

/// What isl calls at a node that has a closure. It returns the printer to isl.
unsafe extern "C" fn print_node(printer: Raw, options: Raw, node: Raw, user: Raw) -> Raw {
    // SAFETY: `user` is a hook.
    let hook = unsafe { &*user.cast::<Hook>() };
    // SAFETY: isl gives the options away.
    let options = unsafe { Options::adopt(options) };
    // SAFETY: isl lends the node, and the copy is ours.
    let node = unsafe { Node::adopt(isl_ast_node_copy(node)) };
    let Some(options) = hook.barrier.run(|| options) else {
        return printer;
    };
    let mut out = Printer {
        raw: printer,
        options,
    };
    hook.barrier.run(|| (hook.print)(&node?, &mut out));
    // The printer belongs to isl again, so `out` must not free it.
    std::mem::replace(&mut out.raw, std::ptr::null_mut())
}

impl Printer {
    /// Prints one line at the present indentation.
    pub fn line(&mut self, text: &str) -> Result<()> {
        let text = CString::new(text)
            .map_err(|_| Error::Failed("a line holds a NUL character".to_owned()))?;
        // SAFETY: each function takes the printer and gives it back.
        self.update(|raw| unsafe {
            let raw = isl_printer_start_line(raw);
            let raw = isl_printer_print_str(raw, text.as_ptr());
            isl_printer_end_line(raw)
        })
    }

    /// Runs `print` one level further in.
    pub fn indented(&mut self, print: impl FnOnce(&mut Printer) -> Result<()>) -> Result<()> {
        const COLUMNS: c_int = 2;
        self.indent(COLUMNS)?;
        print(self)?;
        self.indent(-COLUMNS)
    }

    fn indent(&mut self, columns: c_int) -> Result<()> {
        // SAFETY: the function takes the printer and gives it back.
        self.update(|raw| unsafe { isl_printer_indent(raw, columns) })
    }

    /// Prints a node in the style in force, without braces around the whole.
    pub fn node(&mut self, node: &Node) -> Result<()> {
        self.print(node, isl_ast_node_print)
    }

    /// Prints a loop's head as isl does, and its body in the style in force.
    pub fn plain_for(&mut self, node: &Node) -> Result<()> {
        self.print(node, isl_ast_node_for_print)
    }

    fn print(
        &mut self,
        node: &Node,
        print: unsafe extern "C" fn(Raw, Raw, Raw) -> Raw,
    ) -> Result<()> {
        let options = self.options.clone();
        // SAFETY: the function keeps the node, and takes the printer and a copy of the options.
        self.update(|raw| unsafe { print(<&Node>::keep(&node), raw, <&Options>::take(&&options)) })
    }

    /// Replaces the printer with what `change` makes of it, unless printing has failed already.
    fn update(&mut self, change: impl FnOnce(Raw) -> Raw) -> Result<()> {
        if !self.raw.is_null() {
            self.raw = change(self.raw);
        }
        context::check(self.raw.is_null())
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        // SAFETY: `self` owns the printer, if there is one, and its options keep the context alive.
        unsafe { isl_printer_free(self.raw) };
    }
}

impl Node {
    /// The node as C, in isl's layout.
    pub fn to_c(&self) -> Result<String> {
        Style::new().print(self)
    }
}

impl Schedule {
    /// The tree as indented YAML. `to_string` gives it on one line.
    pub fn to_yaml(&self) -> Result<String> {
        const BLOCK_STYLE: c_int = 0;
        // SAFETY: each function takes the printer and gives it back, or null, which the next
        // accepts.
        unsafe {
            let printer =
                isl_printer_set_yaml_style(isl_printer_to_str(context::raw()), BLOCK_STYLE);
            let printer = isl_printer_print_schedule(printer, <&Schedule>::keep(&self));
            let text = String::adopt(isl_printer_get_str(printer));
            isl_printer_free(printer);
            text
        }
    }
}
