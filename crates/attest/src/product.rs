//! What differs between generations of processor: the root key, and how firmware levels are packed.

use std::fmt;

use serde::Serialize;

/// A generation of EPYC, as told by its root key. Bergamo and Siena share Genoa's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    /// The third.
    Milan,
    /// The fourth.
    Genoa,
    /// The fifth.
    Turin,
}

/// A part of the firmware that has its own security level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    /// The first mutable code, from Turin on.
    Fmc,
    /// The secure processor's bootloader.
    Bootloader,
    /// The secure processor's operating system.
    Tee,
    /// The SNP firmware.
    Snp,
    /// The cores' microcode.
    Microcode,
}

/// The level of each [`Component`]. It has no order, since a rise in one excuses no fall in another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "each field is a Component")]
pub struct Tcb {
    pub fmc: u8,
    pub bootloader: u8,
    pub tee: u8,
    pub snp: u8,
    pub microcode: u8,
}

impl Product {
    /// Every product whose root is pinned.
    pub const ALL: [Self; 3] = [Self::Milan, Self::Genoa, Self::Turin];

    /// SHA-256 of the SubjectPublicKeyInfo of AMD's root key.
    pub(crate) fn root_digest(self) -> &'static str {
        match self {
            Self::Milan => "9f056bee44377e29308cb5ffa895bdfb62d18881fa6bed8d6f075b0204089cb9",
            Self::Genoa => "429a69c9422aa258ee4d8db5fcda9c6470ef15f8cd5a9cebd6cbc7d90b863831",
            Self::Turin => "4f125410563a2ab9a50356f9243f6fe0b6f73de98603f53f90339c70e9d7ad08",
        }
    }

    /// Each component, with its byte in a TCB_VERSION. The other bytes are reserved.
    pub(crate) fn components(self) -> &'static [(Component, usize)] {
        use Component::{Bootloader, Fmc, Microcode, Snp, Tee};
        match self {
            Self::Milan | Self::Genoa => &[(Bootloader, 0), (Tee, 1), (Snp, 6), (Microcode, 7)],
            Self::Turin => &[(Fmc, 0), (Bootloader, 1), (Tee, 2), (Snp, 3), (Microcode, 7)],
        }
    }

    /// How much of CHIP_ID is in use. The rest is zero.
    pub(crate) fn chip_id_bytes(self) -> usize {
        match self {
            Self::Milan | Self::Genoa => 64,
            Self::Turin => 8,
        }
    }
}

impl Component {
    /// Every component of any product.
    pub const ALL: [Self; 5] = [Self::Fmc, Self::Bootloader, Self::Tee, Self::Snp, Self::Microcode];
}

impl Tcb {
    /// The level of one component.
    pub fn level(mut self, component: Component) -> u8 {
        *self.level_mut(component)
    }

    pub(crate) fn level_mut(&mut self, component: Component) -> &mut u8 {
        match component {
            Component::Fmc => &mut self.fmc,
            Component::Bootloader => &mut self.bootloader,
            Component::Tee => &mut self.tee,
            Component::Snp => &mut self.snp,
            Component::Microcode => &mut self.microcode,
        }
    }

    /// `None` if a reserved byte is in use.
    pub(crate) fn unpack(product: Product, word: [u8; 8]) -> Option<Self> {
        let mut tcb = Self::default();
        for &(component, byte) in product.components() {
            *tcb.level_mut(component) = word[byte];
        }
        (tcb.pack(product) == word).then_some(tcb)
    }

    pub(crate) fn pack(self, product: Product) -> [u8; 8] {
        let mut word = [0; 8];
        for &(component, byte) in product.components() {
            word[byte] = self.level(component);
        }
        word
    }
}

impl fmt::Display for Product {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl fmt::Display for Tcb {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let levels = Component::ALL.map(|it| format!("{it} {}", self.level(it)));
        formatter.write_str(&levels.join(", "))
    }
}

/// As the policy file spells it.
impl fmt::Display for Component {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
