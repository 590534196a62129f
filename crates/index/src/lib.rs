//! RaBitQ codes and their SIMD scan.
