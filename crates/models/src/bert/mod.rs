//! The BERT encoder (Devlin et al., 2019): token ids in, one state for each token out.
//!
//! It takes one sequence at a time, so there is no padding and texts cannot affect each other.
//! Every product with a weight matrix goes through [`Product`].

mod attention;
mod config;
mod norm;
mod tensors;

use rayon::prelude::*;
use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;

use self::config::Family;
pub(crate) use self::config::{Config, Task};
use self::norm::LayerNorm;
use self::tensors::{Table, Tensors};
use crate::files::ModelFile;
use crate::product::{Linear, Precision, Product};
use crate::{Error, simd};

/// What each family's files call the parts of a layer, in the order that they are applied.
const BERT_BLOCKS: [&str; 8] = [
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
];
const DISTILBERT_BLOCKS: [&str; 8] = [
    "attention.q_lin",
    "attention.k_lin",
    "attention.v_lin",
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm",
];

pub(crate) struct Encoder {
    width: usize,
    inner_width: usize,
    heads: usize,
    words: Table,
    positions: Table,
    segments: Option<Table>,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Encoder {
    pub fn load(config: &Config, weights: &ModelFile, precision: Precision) -> Result<Self, Error> {
        let tensors = Tensors::parse(weights)?;
        let table = |kind, rows| {
            tensors.table(&format!("embeddings.{kind}_embeddings.weight"), rows, config.width)
        };
        Ok(Self {
            width: config.width,
            inner_width: config.inner_width,
            heads: config.heads,
            words: table("word", config.vocabulary)?,
            positions: table("position", config.positions)?,
            segments: config.segments.map(|rows| table("token_type", rows)).transpose()?,
            norm: LayerNorm::load(&tensors, config, "embeddings.LayerNorm")?,
            layers: (0..config.layers)
                .into_par_iter()
                .map(|depth| Layer::load(&tensors, config, depth, precision))
                .collect::<Result<_, _>>()?,
        })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The last layer's states, a row for each id. `weights` is the file that was loaded.
    pub fn encode(&self, weights: &ModelFile, ids: &[u32]) -> Vec<f32> {
        self.encode_pair(weights, ids, ids.len())
    }

    /// The same for two texts, of which the second starts at `second`.
    pub fn encode_pair(&self, weights: &ModelFile, ids: &[u32], second: usize) -> Vec<f32> {
        let rows = |width| vec![0.0; ids.len() * width];
        let [mut states, mut context, mut update] = [self.width; 3].map(rows);
        let [mut projections, mut inner] = [3 * self.width, self.inner_width].map(rows);

        for (position, &id) in ids.iter().enumerate() {
            let row = position * self.width..(position + 1) * self.width;
            // The one memory access here whose address depends on the text.
            states[row.clone()].copy_from_slice(&self.words.row(weights, id as usize));
            if let Some(segments) = &self.segments {
                simd::add(
                    &mut states[row.clone()],
                    &segments.row(weights, (position >= second).into()),
                );
            }
            update[row].copy_from_slice(&self.positions.row(weights, position));
        }
        self.norm.add_and_normalize(&mut states, &update);

        for layer in &self.layers {
            layer.project.apply(&states, &mut projections);
            attention::attend(&projections, self.width, self.heads, &mut context);
            layer.merge_heads.apply(&context, &mut update);
            layer.attention_norm.add_and_normalize(&mut states, &update);

            layer.expand.apply(&states, &mut inner);
            Gelu {}.map_mut(&mut inner);
            layer.contract.apply(&inner, &mut update);
            layer.output_norm.add_and_normalize(&mut states, &update);
        }
        states
    }
}

struct Layer {
    /// Queries, keys and values, as one product.
    project: Box<dyn Product>,
    merge_heads: Box<dyn Product>,
    attention_norm: LayerNorm,
    expand: Box<dyn Product>,
    contract: Box<dyn Product>,
    output_norm: LayerNorm,
}

impl Layer {
    fn load(
        tensors: &Tensors,
        config: &Config,
        depth: usize,
        precision: Precision,
    ) -> Result<Self, Error> {
        let &Config { width, inner_width, .. } = config;
        let (stack, names) = match config.family {
            Family::Bert => ("encoder", BERT_BLOCKS),
            Family::DistilBert => ("transformer", DISTILBERT_BLOCKS),
        };
        let [query, key, value, merge, attention_norm, expand, contract, output_norm] =
            names.map(|block| format!("{stack}.layer.{depth}.{block}"));
        let prepare = |block: &str, inputs, outputs| -> Result<_, Error> {
            Ok(precision.prepare(&linear(tensors, block, inputs, outputs)?))
        };
        let [query, key, value] = [query, key, value].map(|it| linear(tensors, &it, width, width));
        Ok(Self {
            project: precision.prepare(&Linear::stack(&[query?, key?, value?])),
            merge_heads: prepare(&merge, width, width)?,
            attention_norm: LayerNorm::load(tensors, config, &attention_norm)?,
            expand: prepare(&expand, width, inner_width)?,
            contract: prepare(&contract, inner_width, width)?,
            output_norm: LayerNorm::load(tensors, config, &output_norm)?,
        })
    }
}

/// The map from a token's last state to a score for each of `config`'s labels.
pub(crate) fn classifier(config: &Config, weights: &ModelFile) -> Result<Box<dyn Product>, Error> {
    let tensors = Tensors::parse(weights)?;
    Ok(Precision::Float32.prepare(&linear(
        &tensors,
        "classifier",
        config.width,
        config.labels.len(),
    )?))
}

/// The map from the first token's last state to what a sequence's classifier reads, before its tanh.
pub(crate) fn pooler(config: &Config, weights: &ModelFile) -> Result<Box<dyn Product>, Error> {
    let dense = linear(&Tensors::parse(weights)?, "pooler.dense", config.width, config.width)?;
    Ok(Precision::Float32.prepare(&dense))
}

fn linear<'a>(
    tensors: &Tensors<'a>,
    block: &str,
    inputs: usize,
    outputs: usize,
) -> Result<Linear<'a>, Error> {
    Ok(Linear {
        weights: tensors.read(&format!("{block}.weight"), &[outputs, inputs])?,
        bias: tensors.read(&format!("{block}.bias"), &[outputs])?,
    })
}
