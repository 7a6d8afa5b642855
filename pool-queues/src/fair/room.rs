//! Who may have a free slot.

/// Whether a tenant that `holds` some slots may have another, when `len` are taken in all.
///
/// It must leave as many free as it holds, so no number of tenants that flood together can take the
/// last. Those that come one after another would each halve what is left, so the last quarter is
/// also kept for the first four tasks of each tenant.
pub(super) fn admits(capacity: Option<usize>, len: usize, holds: usize) -> bool {
    capacity.is_none_or(|capacity| {
        let reserved = holds.min(4).saturating_mul(capacity) / 16;
        capacity.saturating_sub(len) > holds.max(reserved)
    })
}
