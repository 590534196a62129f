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

pub(crate) use self::config::Config;
use self::norm::LayerNorm;
use self::tensors::{Table, Tensors};
use crate::files::ModelFile;
use crate::product::{Linear, Precision, Product};
use crate::{Error, simd};

pub(crate) struct Encoder {
    width: usize,
    inner_width: usize,
    heads: usize,
    words: Table,
    positions: Table,
    segments: Table,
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
            segments: table("token_type", config.segments)?,
            norm: LayerNorm::load(&tensors, config, "embeddings")?,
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
        let rows = |width| vec![0.0; ids.len() * width];
        let [mut states, mut context, mut update] = [self.width; 3].map(rows);
        let [mut projections, mut inner] = [3 * self.width, self.inner_width].map(rows);

        for (position, &id) in ids.iter().enumerate() {
            let row = position * self.width..(position + 1) * self.width;
            // The one memory access here whose address depends on the text.
            states[row.clone()].copy_from_slice(&self.words.row(weights, id as usize));
            simd::add(&mut states[row.clone()], &self.segments.row(weights, 0));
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
        let layer = format!("encoder.layer.{depth}");
        let norm = |block| LayerNorm::load(tensors, config, &format!("{layer}.{block}"));
        let linear = |block: &str, inputs, outputs| -> Result<_, Error> {
            Ok(Linear {
                weights: tensors.read(&format!("{layer}.{block}.weight"), &[outputs, inputs])?,
                bias: tensors.read(&format!("{layer}.{block}.bias"), &[outputs])?,
            })
        };
        let projections = [
            linear("attention.self.query", width, width)?,
            linear("attention.self.key", width, width)?,
            linear("attention.self.value", width, width)?,
        ];
        Ok(Self {
            project: precision.prepare(&Linear::stack(&projections)),
            merge_heads: precision.prepare(&linear("attention.output.dense", width, width)?),
            attention_norm: norm("attention.output")?,
            expand: precision.prepare(&linear("intermediate.dense", width, inner_width)?),
            contract: precision.prepare(&linear("output.dense", inner_width, width)?),
            output_norm: norm("output")?,
        })
    }
}
