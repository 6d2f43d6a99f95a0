//! What the functions of the C library do with the memory that their arguments point at.
//!
//! Only those are listed that keep no pointer and call nothing of the user's. Any other may touch
//! every array.

use tilewright_model::is_mathematical;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    /// It only reads strings, as `printf` does.
    ReadsText,
    /// It may write through any pointer that is not one to constant characters.
    Writes,
    /// The run-time has a wrapper for it, which knows from the arguments how far it reaches.
    Wrapped { writes: bool },
    /// It ends the program, which may run the user's handlers.
    Exits,
}

const READING_TEXT: &str = "printf fprintf puts fputs putchar fputc putc fflush fopen fclose perror \
    getenv atoi atol atof strlen strcmp strncmp malloc calloc aligned_alloc rand srand random srandom \
    drand48 srand48 clock abs labs llabs omp_get_wtime omp_get_max_threads expect isnan isinf \
    isinf_sign isfinite signbit";

const WRITING: &str = "time timespec_get clock_gettime gettimeofday getrusage snprintf sprintf \
    strtol strtod posix_memalign";

const PRINTING: &str = "printf fprintf puts fputs putchar fputc putc fwrite";

fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

pub fn behaviour(name: &str) -> Option<Behaviour> {
    Some(match name {
        "fwrite" => Behaviour::Wrapped { writes: false },
        "free" | "fread" | "memcpy" | "memmove" | "memset" => Behaviour::Wrapped { writes: true },
        "exit" => Behaviour::Exits,
        _ if is_among(name, READING_TEXT) => Behaviour::ReadsText,
        _ if is_among(name, WRITING) || is_mathematical(name) => Behaviour::Writes,
        _ => return None,
    })
}

pub fn prints(name: &str) -> bool {
    is_among(name, PRINTING)
}

/// Whether the function has code of the user's run later, or on another thread.
pub fn registers_handler(name: &str) -> bool {
    let names = "atexit on_exit at_quick_exit __cxa_atexit pthread_create thrd_create destructor \
        __destructor__ setvbuf setbuf dlopen";
    is_among(name, names)
}

/// Whether a function that calls this has memory, or ways to be entered, that no hook follows.
pub fn escapes_scopes(name: &str) -> bool {
    is_among(
        name,
        "alloca setjmp _setjmp sigsetjmp __sigsetjmp vfork getcontext",
    )
}
