//! The keys and the areas of a vault between two rebuilds.

use veilrag_crypto::{Label, SchemeId, Secret, WriteId};
use veilrag_oblivious::{BUCKET_SLOTS, PARAMETERS};
use veilrag_store::{Area, Store};

use crate::journal::{checkpoint_bytes, entry_bytes};
use crate::sealed::Messages;
use crate::{AnchorState, Error, Shape};

const MANIFEST_BYTES: usize = 4080;

/// The identity of the scheme that this code implements.
pub fn scheme() -> SchemeId {
    SchemeId::new(&PARAMETERS)
}

/// A public number that tells `secret` from others.
pub(crate) fn fingerprint(secret: &Secret) -> u64 {
    let digest = secret.derive(Label::Name, &[]);
    u64::from_le_bytes(*digest.expose().first_chunk().expect("a secret has 32 bytes"))
}

pub(crate) struct Epoch {
    key: Secret,
    /// What the names of this epoch's areas start with.
    pub(crate) prefix: String,
    pub(crate) shape: Shape,
    pub(crate) trees: Vec<Area>,
    pub(crate) journal: Messages,
    /// Two messages, used in turn.
    pub(crate) checkpoints: Messages,
    /// Every so many journal entries, a checkpoint takes the place of one.
    pub(crate) checkpoint_period: u64,
}

impl Epoch {
    pub(crate) fn new(root: &Secret, anchor: &AnchorState, shape: Shape) -> Self {
        let (key, prefix) = identify(root, anchor);
        let trees = shape.geometries().enumerate().map(|(index, geometry)| Area {
            name: format!("{prefix}tree-{index}"),
            slot_bytes: geometry.slot_bytes(),
            cell_slots: BUCKET_SLOTS,
        });
        let (entry, checkpoint) = (entry_bytes(&shape), checkpoint_bytes(&shape));
        Self {
            trees: trees.collect(),
            journal: Messages::new(format!("{prefix}journal"), entry),
            checkpoints: Messages::new(format!("{prefix}checkpoints"), checkpoint),
            // Checkpoints then add no more traffic than the journal has.
            checkpoint_period: (checkpoint.div_ceil(entry) as u64).max(16),
            key,
            prefix,
            shape,
        }
    }

    /// The epoch that `anchor` names, from its manifest.
    pub(crate) fn load(
        store: &dyn Store,
        root: &Secret,
        anchor: &AnchorState,
    ) -> Result<Self, Error> {
        let (key, prefix) = identify(root, anchor);
        let bytes = manifest(&prefix).read(store, &key.derive(Label::Manifest, &[]), 0)?;
        let shape = postcard::from_bytes(&bytes).map_err(|_| Error::Malformed("manifest"))?;
        Ok(Self::new(root, anchor, shape))
    }

    /// Writes the manifest and the resident state, each of which an epoch has only one of.
    pub(crate) fn save(&self, store: &dyn Store, resident: &[u8]) -> Result<(), Error> {
        let shape = postcard::to_vec(&self.shape).expect("a shape can be encoded");
        manifest(&self.prefix).write(store, &self.key.derive(Label::Manifest, &[]), 0, shape)?;
        let mut message = self.resident().buffer();
        message.extend_from_slice(resident);
        message.extend_from_slice(&[END_MARK]);
        self.resident().write(store, &self.key.derive(Label::Resident, &[]), 0, message)
    }

    pub(crate) fn load_resident(&self, store: &dyn Store) -> Result<Vec<u8>, Error> {
        let mut bytes = self.resident().read(store, &self.key.derive(Label::Resident, &[]), 0)?;
        let end = bytes.iter().rposition(|&byte| byte != 0);
        bytes.truncate(end.ok_or(Error::Malformed("resident state"))?);
        Ok(bytes)
    }

    /// The key of a journal entry or a checkpoint.
    pub(crate) fn write_key(&self, label: Label, id: &WriteId) -> Secret {
        self.key.derive(label, &[id])
    }

    /// The key of a tree or of its spill.
    pub(crate) fn tree_key(&self, label: Label, tree: usize) -> Secret {
        self.key.derive(label, &[&(tree as u32).to_le_bytes()])
    }

    fn resident(&self) -> Messages {
        Messages::new(format!("{}resident", self.prefix), self.shape.resident_bytes as usize + 1)
    }
}

/// Stands between the resident state and the zeros that pad it.
const END_MARK: u8 = 0x80;

fn identify(root: &Secret, anchor: &AnchorState) -> (Secret, String) {
    let key = root.derive(Label::Epoch, &[scheme().bytes(), anchor.state_key.expose()]);
    let prefix = format!("{}{:016x}-", anchor.area_prefix(), fingerprint(&key));
    (key, prefix)
}

pub(crate) fn manifest(prefix: &str) -> Messages {
    Messages::new(format!("{prefix}manifest"), MANIFEST_BYTES)
}
