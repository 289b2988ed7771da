use super::*;

fn bytes(rng: &mut fastrand::Rng, lengths: &[usize]) -> Vec<u8> {
    let len = lengths[rng.usize(..lengths.len())];
    std::iter::repeat_with(|| rng.u8(..)).take(len).collect()
}

#[test]
fn behaves_like_a_plain_struct() {
    const KEYS: &[usize] = &[0, 1, 2, 9, 10, 30, 31, 254, 255, 256, 700];
    const VALUES: &[usize] = &[0, 1, 7, 8, 24, 31, INLINE_LIMIT, INLINE_LIMIT + 1];
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut key, mut value, mut expiry, mut access, mut tag) = (vec![], vec![], None, 0, 0);
    let mut entry = Entry::string(&key, &value, expiry);
    for _ in 0..3000 {
        match rng.u8(..7) {
            0 => {
                value = bytes(&mut rng, VALUES);
                entry.set_string(&value);
            }
            1 => {
                expiry = rng.bool().then(|| rng.i64(..));
                entry.set_expiry(expiry);
            }
            2 => {
                (key, tag) = (bytes(&mut rng, KEYS), 0);
                entry = entry.renamed(&key);
            }
            3 => {
                value.push(7);
                entry.get_mut::<RawString>().unwrap().append(&[7]);
            }
            4 => {
                access = rng.u32(..1 << 24);
                entry.set_access(access);
            }
            5 => {
                tag = rng.u32(..1 << TAG_BITS);
                entry.set_tag(tag);
            }
            _ => entry = entry.clone(),
        }
        assert_eq!(entry.key(), key);
        assert_eq!(entry.as_string(), Some(&value[..]));
        assert_eq!(
            (entry.expiry(), entry.access(), entry.tag()),
            (expiry, access, tag)
        );
    }
}

#[test]
fn overwriting_with_the_same_length_does_not_move_the_entry() {
    let mut entry = Entry::string(b"member", &[0; 8], None);
    let address = entry.address();
    assert!(entry.set_string(&[1; 8]).is_none());
    assert_eq!(entry.address(), address);
}

#[test]
fn a_small_key_and_value_take_32_bytes() {
    let entry = Entry::string(b"key:1234567890", b"value:12345678", None);
    assert_eq!(entry.own_bytes(), 32);
    assert_eq!(size_of::<Option<Entry>>(), 8);
}

#[test]
fn every_size_about_the_short_form_reads_back() {
    let text: Vec<u8> = (200..=u8::MAX).rev().collect();
    for (key_len, len) in (0..40).flat_map(|key_len| (0..40).map(move |len| (key_len, len))) {
        for expiry in [None, Some(-1)] {
            let (key, value) = (&text[..key_len], &text[..len]);
            let entry = Entry::string(key, value, expiry);
            let read = (entry.key(), entry.as_string(), entry.expiry());
            assert_eq!(read, (key, Some(value), expiry));
            assert_eq!(
                entry.shape(),
                Shape::new(key_len, expiry.is_some(), Some(len))
            );
        }
    }
}
