//! Turns files, bundles and LightRAG directories into a corpus.
