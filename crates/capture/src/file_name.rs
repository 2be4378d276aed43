//! What the names of a capture's files say.

use std::path::Path;

use gpu_table::Gpu;

use crate::input::plain_path;

/// `<prefix>_<agent>_shader_engine_<engine>_<dispatch>.att` from rocprofv3, or any other name, perhaps `…se<engine>.att`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TraceName {
    pub prefix: String,
    pub agent: Option<u64>,
    pub dispatch: Option<u64>,
    pub engine: Option<u32>,
}

impl TraceName {
    pub fn of(path: &Path) -> TraceName {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::rocprofv3(&stem).unwrap_or_else(|| {
            let numbered = stem.rsplit_once("se").filter(|(prefix, _)| prefix.is_empty() || prefix.ends_with('_'));
            let numbered = numbered.and_then(|(prefix, engine)| Some((prefix, engine.parse().ok()?)));
            let prefix = numbered.map_or(&*stem, |(prefix, _)| prefix.trim_end_matches('_')).to_owned();
            TraceName { prefix, agent: None, dispatch: None, engine: numbered.map(|(_, engine)| engine) }
        })
    }

    /// The prefix is the user's and may hold anything, so this reads from the right.
    fn rocprofv3(stem: &str) -> Option<TraceName> {
        let (front, back) = stem.rsplit_once("_shader_engine_")?;
        let (prefix, agent) = split_last(front);
        let (engine, dispatch) = back.split_once('_')?;
        Some(TraceName {
            prefix: prefix.to_owned(),
            agent: Some(agent.parse().ok()?),
            dispatch: Some(dispatch.parse().ok()?),
            engine: Some(engine.parse().ok()?),
        })
    }
}

/// The prefix and load ID in `<prefix>_<target>_code_object_id_<id>.out`.
pub(crate) fn numbered_object(path: &Path) -> Option<(String, u64)> {
    let path = plain_path(path);
    let stem = path.file_stem()?.to_string_lossy();
    let (front, id) = stem.rsplit_once("code_object_id_")?;
    Some((split_last(front.trim_end_matches('_')).0.to_owned(), id.parse().ok()?))
}

/// The target in the same name.
pub(crate) fn gpu_of_object(path: &Path) -> Option<&'static Gpu> {
    Gpu::named(split_last(plain_path(path).file_stem()?.to_str()?.rsplit_once("_code_object_id_")?.0).1)
}

fn split_last(text: &str) -> (&str, &str) {
    text.rsplit_once('_').unwrap_or(("", text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(name: &str) -> (String, Option<u64>, Option<u64>, Option<u32>) {
        let name = TraceName::of(Path::new(name));
        (name.prefix, name.agent, name.dispatch, name.engine)
    }

    #[test]
    fn a_prefix_may_hold_underscores_and_dots() {
        assert_eq!(parts("d/my_run.v2_77_shader_engine_3_20.att"), ("my_run.v2".into(), Some(77), Some(20), Some(3)));
        let object = numbered_object(Path::new("d/my_run.v2_gfx942_code_object_id_4.out"));
        assert_eq!(object, Some(("my_run.v2".into(), 4)));
    }

    #[test]
    fn other_names_give_at_most_an_engine() {
        assert_eq!(parts("se4.att"), (String::new(), None, None, Some(4)));
        assert_eq!(parts("gemm_v0_se12.att"), ("gemm_v0".into(), None, None, Some(12)));
        assert_eq!(parts("case2.att"), ("case2".into(), None, None, None));
        assert_eq!(numbered_object(Path::new("a.out")), None);
    }
}
