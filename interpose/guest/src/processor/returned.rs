//! What a wrapped function returns.

/// Both return registers, so that `MPI_Wtime` needs no special case.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Returned {
    word: usize,
    float: f64,
}

impl Returned {
    pub fn code(code: i32) -> Self {
        Self { word: code as usize, float: 0.0 }
    }

    /// MPI's error code.
    #[inline(always)]
    pub fn error(self) -> i32 {
        self.word as i32
    }

    #[inline(always)]
    pub fn word(self) -> usize {
        self.word
    }

    pub fn seconds(float: f64) -> Self {
        Self { word: 0, float }
    }
}
