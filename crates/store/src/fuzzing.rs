//! What must hold of the parsers for any input. Each function panics if it does not.

use crate::wire::{Call, Checked, Groups, MAX_PAYLOAD_BYTES, encode_names, parse_names};
use crate::{Area, Location, MemoryStore, Put, Store};

/// `body` as a request to the server, and as its reply to a list.
pub fn wire(body: &[u8]) {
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
            drop(store.gather(&Vec::from_iter(parts.iter().map(Groups::gather))));
        }
        Call::Read(part) => drop(store.read(&part.area, &part.cells)),
        Call::Write { .. } if puts.iter().all(is_near) => store.write(&puts, 0).unwrap(),
        _ => {}
    }
}

/// `rest` after each scheme, as a store's address. Nothing is opened.
pub fn location(rest: &str) {
    for start in ["", "http://", "postgres://", "postgres://ann:hunter2@", "s3://b?token=hunter2&"]
    {
        let parsed = format!("{start}{rest}").parse::<Location>();
        assert!(rest.contains("hunter2") || !format!("{parsed:?}").contains("hunter2"));
        if let Ok(location) = parsed {
            let again: Location = location.expose().parse().unwrap();
            assert_eq!(again.to_string(), location.to_string());
        }
    }
}

#[test]
fn no_change_to_one_byte_breaks_a_parser() {
    let area = Area { name: "a".to_owned(), slot_bytes: 2, cell_slots: 2 };
    let gather = crate::Gather { area: &area, slots: &[(1, 1), (0, 0)], groups: &[2] };
    let write = Call::Write { version: 1, parts: vec![crate::wire::Cells::new(&area, &[1])] };
    let address = b"db:1/x?sslmode=require&endpoint=http://h".to_vec();
    for sample in [
        Call::Gather(vec![(&gather).into()]).encode(),
        [write.encode(), vec![7; 4]].concat(),
        address,
    ] {
        for (at, byte) in (0..sample.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let changed = [&sample[..at], &[byte], &sample[at + 1..]].concat();
            wire(&changed);
            location(&String::from_utf8_lossy(&changed));
        }
    }
}
