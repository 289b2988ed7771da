//! Works out which files make up a log, and in what order, even without a manifest to trust.
//!
//! This goes by names and identities. Whether each file really continues the one before it is
//! checked as they are read.

use std::collections::BTreeMap;

use holdfast_format::aof::{FileHeader, FileId};
use holdfast_format::manifest::{Listed, Manifest, Role};

use super::RepairError;
use crate::disk::{Contents, DiskError, Folder};
use crate::files::base_id;
use crate::history::Stored;
use crate::offline::{Aof, Reason};
use crate::recovery::{Damage, DamageCause, ReadError};
use crate::snapshot::read_aux;

/// One file of a log.
pub(super) struct Link {
    pub folder: Folder,
    pub listed: Listed,
    /// `None` if the file is missing.
    pub bytes: Option<Contents>,
    /// Whether a manifest gives its place.
    pub is_listed: bool,
}

impl Link {
    fn open(folder: &Folder, listed: Listed, is_listed: bool) -> Result<Self, DiskError> {
        // A generation's files may be packed. Damage to the packing shows as a file cut short.
        let unpacked = Stored::find(folder, &listed.name)?.map(|stored| stored.unpack_intact());
        Ok(Self {
            bytes: unpacked.transpose()?.map(|(plain, _)| plain),
            folder: folder.clone(),
            listed,
            is_listed,
        })
    }

    pub fn path(&self) -> std::path::PathBuf {
        self.folder.path_of(&self.listed.name)
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.as_ref().map_or(&[], |bytes| bytes)
    }

    pub fn header(&self) -> Option<FileHeader> {
        FileHeader::read(self.bytes())
            .ok()
            .flatten()
            .map(|(header, _)| header)
    }

    /// The identity inside the file.
    pub fn id(&self) -> Option<FileId> {
        (self.header().map(|header| header.id)).or_else(|| base_id(&read_aux(self.bytes()).ok()?))
    }
}

#[derive(Default)]
pub(super) struct Chain {
    pub links: Vec<Link>,
    pub manifest_fault: Option<Box<Damage>>,
    /// The generation of the history whose files take the place of the base.
    pub stand_in: Option<std::path::PathBuf>,
    pub notes: Vec<(std::path::PathBuf, Reason)>,
    /// Whether this is one file of a multi-part AOF, taken without the others.
    pub is_part: bool,
}

impl Chain {
    pub fn of(aof: &Aof) -> Result<Self, RepairError> {
        match aof.survey() {
            Ok(Some(survey)) => {
                let open = |file: &Listed| Link::open(survey.folder_of(file), file.clone(), true);
                Ok(Self {
                    links: survey.manifest.live().map(open).collect::<Result<_, _>>()?,
                    is_part: aof.parent.is_none(),
                    ..Self::default()
                })
            }
            Ok(None) => Err(RepairError::Nothing),
            Err(ReadError::Disk(error)) => Err(error.into()),
            Err(ReadError::Damage(damage)) if matches!(damage.cause, DamageCause::SecondAof) => {
                Err(RepairError::Undecidable(damage))
            }
            Err(ReadError::Damage(damage)) => {
                let manifest_fault = Some(damage);
                Ok(Self {
                    manifest_fault,
                    ..Self::rebuild(aof)?
                })
            }
        }
    }

    /// Whether the manifest is sound, and all that it lists is there.
    pub fn is_whole(&self) -> bool {
        self.manifest_fault.is_none() && self.links.iter().all(|link| link.bytes.is_some())
    }

    fn rebuild(aof: &Aof) -> Result<Self, RepairError> {
        let [mut bases, mut incrementals] = candidates(aof)?;
        let listed = || {
            bases
                .values()
                .chain(incrementals.values())
                .filter(|link| link.is_listed)
        };
        let is_manifest_usable =
            bases.values().any(|base| base.is_listed) && listed().all(|link| link.bytes.is_some());
        let base_seq = bases
            .iter()
            .rfind(|(_, base)| base.is_listed || !is_manifest_usable)
            .map(|(&seq, _)| seq);
        let base = base_seq.and_then(|seq| bases.remove(&seq));

        let first_listed = incrementals.values().find(|link| link.is_listed);
        let first_seq = match (&base, first_listed) {
            (Some(base), Some(first)) if base.is_listed => first.listed.seq,
            (None, Some(first)) => first.listed.seq,
            // We give a base the number of the incremental file that follows it.
            (Some(base), _) if base.id().is_some() => base.listed.seq,
            // A stock server numbers them apart. It has two bases only while it finishes a
            // rewrite, whose base is followed by the last incremental file alone.
            (Some(_), _) if bases.values().any(|base| base.bytes.is_some()) => {
                incrementals.keys().next_back().copied().unwrap_or(0)
            }
            _ => 0,
        };
        let following = incrementals.split_off(&first_seq);

        // A rotation that failed leaves a marked file that nothing was ever added to.
        let names = aof.folder.list()?;
        let continued: Vec<_> = following
            .values()
            .filter_map(|link| link.header()?.after.id)
            .collect();
        let is_abandoned = |link: &Link| {
            link.header().is_some_and(|header| {
                link.listed.seq != first_seq
                    && names.contains(&aof.names.marker(link.listed.seq))
                    && link.bytes() == header.opening()
                    && !continued.contains(&header.id)
            })
        };
        let links: Vec<_> = base
            .into_iter()
            .chain(following.into_values().filter(|link| !is_abandoned(link)))
            .collect();
        if links.is_empty() {
            return Err(RepairError::Nothing);
        }

        let unused = bases
            .values()
            .chain(incrementals.values())
            .filter(|link| link.bytes.is_some());
        let guessed = links.iter().filter(|link| {
            link.listed.role == Role::Incremental && !link.is_listed && link.header().is_none()
        });
        let notes = (unused.map(|link| (link.path(), Reason::Unused)))
            .chain(guessed.map(|link| (link.path(), Reason::Order)))
            .collect();
        Ok(Self {
            links,
            notes,
            ..Self::default()
        })
    }
}

/// The bases and the incremental files by number: those that are there, and those that the
/// manifest lists if it can be read.
fn candidates(aof: &Aof) -> Result<[BTreeMap<u64, Link>; 2], DiskError> {
    let (folder, names) = (&aof.folder, &aof.names);
    let manifest = folder
        .read(&names.manifest())?
        .and_then(|text| Manifest::parse(&text).ok());
    let manifest = manifest.unwrap_or_default();
    let mut links = Vec::new();
    for file in manifest.live() {
        links.push(Link::open(folder, file.clone(), true)?);
    }
    let unlisted = |name: &str, seq| Listed {
        name: name.to_owned(),
        seq,
        role: if name == names.incremental(seq) {
            Role::Incremental
        } else {
            Role::Base
        },
        id: None,
        min_len: None,
    };
    for name in folder.list()? {
        let seq = names
            .data_seq(&name)
            .or((name == names.single()).then_some(0));
        if let Some(seq) = seq.filter(|_| manifest.live().all(|file| file.name != name)) {
            links.push(Link::open(folder, unlisted(&name, seq), false)?);
        }
    }
    // An upgrade from a single file writes the manifest before it moves that file.
    if let Some(parent) = aof
        .parent
        .as_ref()
        .filter(|_| links.iter().all(|link| link.bytes.is_none()))
    {
        let single = Link::open(parent, unlisted(names.single(), 0), false)?;
        links.extend(single.bytes.is_some().then_some(single));
    }

    // Of two files with one number, the one that is there wins, and then the one that is listed.
    links.sort_by_key(|link| (link.bytes.is_some(), link.is_listed));
    let mut by_role = [BTreeMap::new(), BTreeMap::new()];
    for link in links {
        by_role[usize::from(link.listed.role == Role::Incremental)].insert(link.listed.seq, link);
    }
    Ok(by_role)
}
