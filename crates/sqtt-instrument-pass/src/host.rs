//! Markers in CPU code: calls to the recorder, whose functions `marker_runtime::abi` describes.
//!
//! The functions are weak and each call is skipped if they are absent, so the program links nothing. The recorder
//! numbers markers as they first run, so units and libraries need not agree on anything.

mod landing;
mod recorder;
mod siblings;

use inkwell::{
    AddressSpace,
    attributes::AttributeLoc,
    module::Linkage,
    values::{BasicMetadataValueEnum, BasicValueEnum, PointerValue},
};
pub use landing::{is_checkpoint, prepare};
use marker_format::MarkerKind;
use rustc_hash::FxHashMap;

use crate::{
    Unit,
    ledger::{Entry, Ledger},
    llvm::{Emitter, FunctionExt, InstructionExt, Result, attribute},
    placeholder::{self, NUMERIC, Site},
};

/// Replaces every placeholder. `sites` are in program order.
pub fn lower<'c>(unit: &Unit<'_, 'c>, ledger: &Ledger, mut sites: Vec<Site<'c>>) -> Result {
    if siblings::keep(unit, &sites)? {
        sites = placeholder::sites(unit.module);
    }
    let mut globals = FxHashMap::default();
    // Backwards, so that each split of a block moves only what lies before the previous one.
    for (index, &site) in sites.iter().enumerate().rev() {
        let entry = ledger.get(site.word.id);
        let global = entry.map(|entry| *globals.entry(site.word.id).or_insert_with(|| describe(&unit.emit, entry)));
        let marker = entry.map(|entry| &entry.marker);
        let is_function = marker.is_some_and(|marker| marker.kind == MarkerKind::Function);
        let comes_first = index == 0 || sites[index - 1].call.function() != site.call.function();
        let starts_frame = is_function && site.word.enter && comes_first && claim_frame(&unit.emit, site);

        let emit = unit.emit.before(site.call);
        let data = site.data;
        let call = |name: &str, first: Option<BasicMetadataValueEnum<'c>>, last: Option<BasicMetadataValueEnum<'c>>| {
            recorder::call(emit, site.call, name, false, || {
                Ok(first.into_iter().chain([frame(emit, starts_frame)?.into()]).chain(last).collect())
            })
        };
        let global = global.map(Into::into);
        match marker {
            Some(_) if is_function && site.word.enter => call("enter_function", global, None)?,
            Some(_) if is_function => call("exit_function", global, None)?,
            Some(_) if site.word.enter => call("enter_scope", global, None)?,
            Some(marker) if marker.payload_words > 0 => call("data", global, Some(data.into()))?,
            Some(_) => call("point", global, None)?,
            None if site.word.exit => call("exit_scope", None, None)?,
            None => {
                debug_assert_eq!(site.word.id, NUMERIC);
                let number = emit.builder.build_right_shift(data, emit.int(2), false, "")?;
                call(if site.word.enter { "enter_number" } else { "point_number" }, Some(number.into()), None)?
            }
        };
        site.call.erase_from_basic_block();
    }
    landing::lower(unit)
}

/// Whether `site`, the first of its function, is sure to be the first marker that runs in its machine frame. To keep
/// that true under LTO, the function is not inlined from here on.
fn claim_frame<'c>(emit: &Emitter<'_, 'c>, site: Site<'c>) -> bool {
    let function = site.call.function();
    let is_first = site.call.get_parent() == function.get_first_basic_block() && !function.has("alwaysinline");
    if is_first {
        function.add_attribute(AttributeLoc::Function, attribute(emit.context, "noinline"));
    }
    is_first
}

/// The `frame` argument. It is null on targets that cannot give the address of their return address.
fn frame<'c>(emit: &Emitter<'_, 'c>, starts_frame: bool) -> Result<BasicValueEnum<'c>> {
    let word = emit.context.i64_type();
    let triple = emit.module.get_triple();
    if !["x86_64", "aarch64"].iter().any(|arch| triple.as_str().to_bytes().starts_with(arch.as_bytes())) {
        return Ok(emit.context.ptr_type(AddressSpace::default()).const_null().into());
    }
    let pointer = emit.context.ptr_type(AddressSpace::default());
    let address =
        emit.intrinsic("llvm.addressofreturnaddress", &[pointer.into()], &[])?.try_as_basic_value().unwrap_basic();
    let address = emit.builder.build_ptr_to_int(address.into_pointer_value(), word, "")?;
    Ok(emit.builder.build_int_add(address, word.const_int(starts_frame.into(), false), "")?.into())
}

/// A `marker_runtime::abi::Site` for `entry`.
fn describe<'c>(emit: &Emitter<'_, 'c>, entry: &Entry) -> PointerValue<'c> {
    let private = |value: BasicValueEnum<'c>, name: &str, is_constant: bool| {
        let global = emit.module.add_global(value.get_type(), None, name);
        global.set_initializer(&value);
        global.set_linkage(Linkage::Private);
        global.set_constant(is_constant);
        global.set_unnamed_addr(is_constant);
        global.as_pointer_value()
    };
    // The zero at the end lets the linker merge the copies of a name that several units hold.
    let text = |text: &str| private(emit.context.const_string(text.as_bytes(), true).into(), "sqtt.text", true).into();
    let length = |text: &str| emit.int(text.len() as u32).into();
    let (name, source) = (&entry.marker.name, entry.marker.source.as_deref().unwrap_or_default());
    let fields = [
        text(name),
        text(source),
        length(name),
        length(source),
        emit.int(0).into(),
        emit.int(entry.partial.into()).into(),
    ];
    private(emit.context.const_struct(&fields, false).into(), "sqtt.site", false)
}
