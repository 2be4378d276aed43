//! The plugin's settings as flags. The plugin checks their values.

use std::collections::BTreeMap;

use clap::{Arg, ArgMatches, Command};
use marker_format::options::{self, PluginOption};

/// What flags and the environment set, by variable.
#[derive(Hash)]
pub struct Settings(BTreeMap<&'static str, String>);

impl Settings {
    pub fn is_on(&self, switch: &PluginOption) -> bool {
        self.0.get(switch.variable).is_some_and(|value| options::switch(value) == Some(true))
    }

    pub fn is_set(&self, option: &PluginOption) -> bool {
        self.0.get(option.variable).is_some_and(|value| !value.is_empty())
    }

    pub fn set(&mut self, option: &PluginOption, value: String) {
        self.0.insert(option.variable, value);
    }

    pub fn variables(&self) -> &BTreeMap<&'static str, String> {
        &self.0
    }
}

impl clap::Args for Settings {
    fn augment_args(command: Command) -> Command {
        command.args(options::ALL.iter().map(|option| {
            let flag = Arg::new(option.variable).long(option.flag).env(option.variable).hide_env_values(true);
            let flag = flag.help_heading("Plugin options").help(match (option.value, option.default) {
                (None, _) | (_, "") => option.help.to_owned(),
                (_, default) => format!("{} [default: {default}]", option.help),
            });
            match option.value {
                Some(form) => flag.value_name(form).allow_negative_numbers(true),
                None => flag.action(clap::ArgAction::Set).num_args(0).default_missing_value("1"),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Settings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |option: &PluginOption| Some((option.variable, matches.get_one::<String>(option.variable)?.clone()));
        Ok(Self(options::ALL.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.append(&mut Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
