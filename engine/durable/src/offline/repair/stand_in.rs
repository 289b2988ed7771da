//! Finds, in the history, the files that a damaged or missing base was made from.
//!
//! A base holds exactly what the generation before it replays to. So while that generation is kept
//! and sound, the loss of a base costs nothing.

use holdfast_format::manifest::Role;

use super::chain::{Chain, Link};
use crate::disk::DiskError;
use crate::history::{Generation, History};
use crate::offline::Aof;
use crate::recovery::{Check, Progress, ReadError, Survey, read_log};

impl Chain {
    /// If the base is unusable and the history has a sound stand-in, puts that in its place.
    pub fn replace_lost_base(
        &mut self,
        aof: &Aof,
        threads: usize,
        progress: &Progress,
    ) -> Result<(), DiskError> {
        let is_base = |link: &&Link| link.listed.role == Role::Base;
        let base = self.links.first().filter(is_base);
        let bases = usize::from(base.is_some());
        let first = self.links.get(bases).and_then(Link::header);
        let Some(first) = first.filter(|first| first.after.id.is_some() && aof.parent.is_some())
        else {
            return Ok(());
        };
        let generations = History::of(&aof.folder, &aof.names).generations()?;
        let leads_here = |generation: &Generation| generation.last_id() == first.after.id;
        let Some(generation) = generations.into_iter().flatten().rfind(leads_here) else {
            return Ok(());
        };
        let check = |survey: Survey| {
            let mut check = Check {
                threads,
                ..Check::default()
            };
            unless_damaged(read_log(&survey, &mut check, progress))
        };
        if let Some(base) = base.filter(|base| base.bytes.is_some() && base.id() == first.base) {
            let alone = Survey::part(base.folder.clone(), &base.listed.name, base.listed.seq);
            let is_whole = |size: usize| base.listed.min_len.is_none_or(|len| len <= size as u64);
            if check(alone)?.is_some_and(|files| is_whole(files[0].ending.good_len)) {
                return Ok(());
            }
        }
        let end = check(generation.survey())?.and_then(|mut files| files.pop());
        if end.is_none_or(|last| last.size as u64 != first.after.len) {
            return Ok(());
        }
        let Some(links) = unless_damaged(links_of(&generation))? else {
            return Ok(());
        };
        self.links.splice(..bases, links);
        self.stand_in = Some(generation.folder.path().to_owned());
        Ok(())
    }
}

fn links_of(generation: &Generation) -> Result<Vec<Link>, ReadError> {
    let mut links = Vec::new();
    for (listed, stored) in generation.files() {
        links.push(Link {
            folder: stored.folder.clone(),
            listed: listed.clone(),
            bytes: Some(stored.unpack()?),
            is_listed: true,
        });
    }
    Ok(links)
}

fn unless_damaged<T>(read: Result<T, ReadError>) -> Result<Option<T>, DiskError> {
    match read {
        Ok(found) => Ok(Some(found)),
        Err(ReadError::Damage(_)) => Ok(None),
        Err(ReadError::Disk(error)) => Err(error),
    }
}
