//! Finds the files of an AOF, and checks that nothing is unaccounted for. Changes nothing.

use holdfast_format::manifest::{Listed, Manifest, Role};

use super::damage::{Damage, DamageCause, ReadError};
use crate::disk::{Contents, Folder};
use crate::files::AofNames;
use crate::history::Stored;

/// An AOF's manifest, and where its files are.
pub struct Survey {
    pub manifest: Manifest,
    folder: Folder,
    /// The folder of a base that has not been moved in with the rest.
    base_folder: Folder,
    /// Whether this is one file of a multi-part AOF, looked at without the others.
    pub(super) is_part: bool,
    /// The live files in order, if they have been mapped already.
    held: Vec<Stored>,
}

impl Survey {
    /// One file on its own.
    pub fn single(folder: Folder, name: &str) -> Self {
        let listed = Listed {
            name: name.to_owned(),
            seq: 1,
            role: Role::Base,
            id: None,
            min_len: None,
        };
        Self {
            manifest: Manifest {
                files: vec![listed],
            },
            base_folder: folder.clone(),
            folder,
            is_part: false,
            held: Vec::new(),
        }
    }

    /// The file numbered `seq` of a multi-part AOF, without the others.
    pub fn part(folder: Folder, name: &str, seq: u64) -> Self {
        let mut survey = Self::single(folder, name);
        (survey.manifest.files[0].seq, survey.is_part) = (seq, true);
        survey
    }

    /// The AOF in `folder`, or else the single file in `parent`, or `None` if there is neither.
    pub fn of(
        parent: &Folder,
        folder: &Folder,
        names: &AofNames,
    ) -> Result<Option<Self>, ReadError> {
        let present = folder.list()?;
        let has_single = parent.list()?.iter().any(|name| name == names.single());
        let manifest_path = folder.path_of(&names.manifest());
        let manifest = (folder.read(&names.manifest())?)
            .map(|text| Manifest::parse(&text))
            .transpose()
            .map_err(|error| {
                Damage::new(
                    manifest_path.clone(),
                    error.offset,
                    DamageCause::Manifest(error),
                )
            })?;

        let mut strays = Vec::new();
        for name in &present {
            if is_stray(name, folder, names, manifest.as_ref(), &present)? {
                strays.push(name.clone());
            }
        }
        if !strays.is_empty() {
            let cause = match manifest {
                Some(_) => DamageCause::Unlisted(strays),
                None => DamageCause::NoManifest(strays),
            };
            return Err(Damage::whole(manifest_path, cause).into());
        }
        let Some(manifest) = manifest else {
            return Ok(has_single.then(|| Self::single(parent.clone(), names.single())));
        };
        let is_upgrading = manifest.live().all(|file| file.name == names.single())
            && !present.iter().any(|name| name == names.single());
        if has_single && !is_upgrading {
            let path = parent.path_of(names.single());
            return Err(Damage::whole(path, DamageCause::SecondAof).into());
        }
        Ok(Some(Self {
            manifest,
            folder: folder.clone(),
            base_folder: if has_single { parent } else { folder }.clone(),
            is_part: false,
            held: Vec::new(),
        }))
    }

    /// An AOF whose live files, in order, are `held`.
    pub fn held(folder: Folder, manifest: Manifest, held: Vec<Stored>) -> Self {
        Self {
            manifest,
            base_folder: folder.clone(),
            folder,
            is_part: false,
            held,
        }
    }

    /// Opens the live files now, to be read later.
    pub fn hold(mut self) -> Result<Self, ReadError> {
        let files = self.manifest.live().map(|listed| self.stored(listed));
        self.held = files.collect::<Result<_, _>>()?;
        Ok(self)
    }

    /// Like `hold`, for a generation's folder, whose files may be packed.
    pub fn hold_unpacked(mut self) -> Result<Self, ReadError> {
        let open = |listed: &Listed| match Stored::find(self.folder_of(listed), &listed.name)? {
            Some(stored) => stored.as_plain(),
            None => self.stored(listed),
        };
        self.held = self.manifest.live().map(open).collect::<Result<_, _>>()?;
        Ok(self)
    }

    /// One of the live files as it is on disk. A generation's may be packed.
    pub fn stored(&self, listed: &Listed) -> Result<Stored, ReadError> {
        let mut held = self.manifest.live().zip(&self.held);
        if let Some((_, stored)) = held.find(|(file, _)| file.name == listed.name) {
            return Ok(stored.clone());
        }
        let folder = self.folder_of(listed);
        let missing = || Damage::whole(folder.path_of(&listed.name), DamageCause::Missing).into();
        Stored::plain(folder, &listed.name)?.ok_or_else(missing)
    }

    /// The plain bytes of one of the live files.
    pub fn open(&self, listed: &Listed) -> Result<Contents, ReadError> {
        self.stored(listed)?.unpack()
    }

    pub fn folder_of(&self, file: &Listed) -> &Folder {
        match file.role {
            Role::Base => &self.base_folder,
            _ => &self.folder,
        }
    }
}

/// Whether `name` may hold data that the manifest knows nothing of.
fn is_stray(
    name: &str,
    folder: &Folder,
    names: &AofNames,
    manifest: Option<&Manifest>,
    present: &[String],
) -> Result<bool, ReadError> {
    let listed = manifest.map_or(&[][..], |manifest| &manifest.files);
    if listed.iter().any(|file| file.name == name) {
        return Ok(false);
    }
    let Some(seq) = names.data_seq(name) else {
        return Ok(name == names.single());
    };
    if present.contains(&names.marker(seq)) {
        return Ok(false);
    }
    // A stock server names a new file just before it lists it. Such a base repeats what the
    // listed files hold, and such an incremental file is still empty.
    let base_seq = listed
        .iter()
        .find(|file| file.role == Role::Base)
        .map(|base| base.seq);
    let is_next_base = name != names.incremental(seq)
        && base_seq.is_some_and(|base| seq > base)
        && manifest.is_some_and(|manifest| manifest.with_role(Role::Incremental).count() > 1);
    Ok(!is_next_base && !folder.read_existing(name)?.is_empty())
}
