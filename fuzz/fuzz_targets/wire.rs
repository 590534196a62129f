//! Any bytes, as a request to the server and as its reply to a list.

#![no_main]

use veilrag_store::wire::{Call, Checked, MAX_PAYLOAD_BYTES, encode_names, parse_names};
use veilrag_store::{Area, MemoryStore, Put, Store};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    if let Some(names) = parse_names(body, "") {
        assert_eq!(encode_names(&names), body);
    }
    let Ok(request) = Checked::parse(body) else { return };
    let (call, puts) = (request.call(), request.puts());
    assert!(call.touched_bytes() <= MAX_PAYLOAD_BYTES);
    let payload = puts.iter().flat_map(|put| put.bytes).copied();
    let again = Vec::from_iter(call.encode().into_iter().chain(payload));
    assert_eq!(Checked::parse(&again).unwrap().call(), call);

    // A store must be able to take whatever the parser lets through.
    if call.touched_bytes() > 1 << 16 {
        return;
    }
    let store = MemoryStore::default();
    for area in call.areas() {
        assert!(Area::is_name(&area.name));
        store.areas().insert(area.name.clone(), vec![1; 4096]);
    }
    let is_near = |put: &Put<'_>| put.cells.iter().all(|&cell| cell < 16);
    match call {
        Call::Gather(parts) => {
            drop(store.gather(&Vec::from_iter(parts.iter().map(|part| part.gather()))));
        }
        Call::Read(part) => drop(store.read(&part.area, &part.cells)),
        Call::Write { .. } if puts.iter().all(is_near) => store.write(&puts, 0).unwrap(),
        _ => {}
    }
});
