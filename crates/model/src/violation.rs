//! What the verifier says about a plan that would change the result.
//!
//! Each message names an example: "S[2] no longer runs after S[1], though both use A[1] when
//! n = 3". The field `sizes` holds that ending, which is empty if no parameter matters.

/// How a plan would differ from the original, with an example.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("{instance} never runs{sizes}")]
    Dropped { instance: String, sizes: String },
    #[error("{instance} runs more often than in the original{sizes}")]
    Repeated { instance: String, sizes: String },
    #[error("{second} no longer runs after {first}, though {link}{sizes}")]
    Reversed {
        first: String,
        second: String,
        link: String,
        sizes: String,
    },
    #[error("{first} and {second} run in parallel, though {link}{sizes}")]
    Raced {
        first: String,
        second: String,
        link: String,
        sizes: String,
    },
    #[error("{reader} reads another value of {array} than in the original{sizes}")]
    WrongValue {
        reader: String,
        array: String,
        sizes: String,
    },
    #[error("{element} ends with another value than in the original{sizes}")]
    WrongResult { element: String, sizes: String },
    #[error("{reader} needs {element} from {source_of}, and it is not received in time{sizes}")]
    NotReceived {
        reader: String,
        element: String,
        source_of: String,
        sizes: String,
    },
    #[error("{element} is sent where no read asks for that value{sizes}")]
    Unasked { element: String, sizes: String },
}
