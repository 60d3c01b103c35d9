//! `deployer::bundle`: files and images, with no stack.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use deployer::bundle::{Bundle, BundleBuilder, BundleLocation, NewFile, Platform};
use deployer::{Event, FetchOptions};

use super::{architectures, pull, push_image, raw_manifest, skopeo};
use crate::sources::servers::Registry;
use crate::sources::sha256;
use crate::support::{Scratch, block_on, repo};

fn arm() -> Platform {
    "linux/arm64".parse().unwrap()
}

/// A file in the scratch folder, or an `oci://` reference, with a cache in the scratch folder.
fn at(scratch: &Scratch, name: &str) -> BundleLocation {
    let location: BundleLocation = if name.contains("://") { name.into() } else { scratch.path(name).into() };
    location.options(FetchOptions::new().plain_http().cache_dir(scratch.home()))
}

fn with_warnings(location: BundleLocation) -> (BundleLocation, Arc<Mutex<String>>) {
    let warnings = Arc::new(Mutex::new(String::new()));
    let seen = warnings.clone();
    let location = location.on_event(move |event| {
        if let Event::Warning(warning) = event {
            seen.lock().unwrap().push_str(warning);
        }
    });
    (location, warnings)
}

fn with_files(scratch: &Scratch) -> BundleBuilder {
    Bundle::builder("site")
        .platform(arm())
        .platform(Platform::default())
        .file(NewFile::from_bytes("empty", ""))
        .file(NewFile::from_bytes("page.html", "<html>for all</html>"))
        .file(NewFile::from_bytes("bin/tool", "for the rest"))
        .file(NewFile::from_path("bin/tool", scratch.write("tool", "for arm")).platform(arm()).executable())
}

#[test]
fn each_platform_gets_its_own_files() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    let name = format!("oci://{}/site:1", registry.host);
    block_on(with_files(&scratch).write(at(&Scratch::new(), &name))).unwrap();
    let bundle = block_on(Bundle::open(at(&scratch, &name))).unwrap();
    block_on(bundle.extract(scratch.path("arm"), Some(&arm()))).unwrap();
    block_on(bundle.extract(scratch.path("amd"), Some(&Platform::default()))).unwrap();

    let read = ["arm/bin/tool", "amd/bin/tool", "arm/page.html", "arm/empty"].map(|path| scratch.read(path));
    assert_eq!(read, ["for arm", "for the rest", "<html>for all</html>", ""]);
    let is_executable = |path| fs::metadata(scratch.path(path)).unwrap().permissions().mode() & 0o100 != 0;
    assert!(is_executable("arm/bin/tool") && !is_executable("amd/bin/tool"));
    assert_eq!(block_on(bundle.read("bin/tool")).unwrap(), b"for the rest");
}

/// A change of this digest is a change of the format.
#[test]
fn the_digest_of_given_content_is_fixed() {
    let scratch = Scratch::new();
    let contents = block_on(with_files(&scratch).write(at(&scratch, "site.tar"))).unwrap();
    assert_eq!(contents.digest(), "sha256:f859189fbb17a3b76830228e2bee6051ba850a97ce22a3cc7fc9339e310b4695");
}

#[test]
fn a_bundle_of_format_1_opens() {
    let (scratch, site) = (Scratch::new(), Registry::open());
    let bundle = block_on(Bundle::open(at(&scratch, repo("testdata/formats/bundle-1.tar").to_str().unwrap()))).unwrap();
    block_on(bundle.extract(scratch.path("arm"), Some(&arm()))).unwrap();
    assert_eq!([scratch.read("arm/bin/tool"), scratch.read("arm/page.html")], ["for arm", "<html>for all</html>"]);

    block_on(bundle.push_images(&site.host)).unwrap();
    let image = format!("{}/team/web:1", site.host);
    pull(&scratch, &image);
    assert_eq!(architectures(&scratch, &image), ["amd64", "arm64"]);
}

#[test]
fn the_digest_is_the_same_in_any_order_and_place() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    let [web, db] = ["web:1", "db:2"].map(|name| format!("{}/team/{name}", registry.host));
    push_image(&scratch, &web, &["amd64", "arm64", "s390x"], "");
    push_image(&scratch, &db, &["amd64", "arm64"], "");

    let one = block_on(with_files(&scratch).image(&web).image(&db).write(at(&scratch, "one.tar"))).unwrap();
    let (other, reordered) = (Scratch::new(), with_files(&scratch).image(&db).image(&web).image(&db));
    block_on(reordered.clone().write(at(&other, "two.tar"))).unwrap();
    assert!(fs::read(scratch.path("one.tar")).unwrap() == fs::read(other.path("two.tar")).unwrap());

    let name = format!("{}/site:1", registry.host);
    block_on(reordered.write(at(&other, &format!("oci://{name}")))).unwrap();
    assert_eq!(format!("sha256:{}", sha256(raw_manifest(&scratch, &name).as_bytes())), one.digest());

    // skopeo carries a bundle between a file and a registry, either way.
    let copy = format!("{}/copy:1", registry.host);
    skopeo(
        &scratch,
        &format!("copy --all --preserve-digests --dest-tls-verify=false oci-archive:one.tar docker://{copy}"),
    )
    .ok();
    skopeo(
        &scratch,
        &format!("copy --all --preserve-digests --src-tls-verify=false docker://{copy} oci-archive:back.tar"),
    )
    .ok();
    for name in [&format!("oci://{copy}"), "back.tar"] {
        block_on(Bundle::open(at(&scratch, name).digest(one.digest()))).unwrap();
    }
}

#[test]
fn skopeo_reads_the_images_that_are_pushed() {
    let (scratch, source, site) = (Scratch::new(), Registry::open(), Registry::open());
    let from = |name: &str| format!("{}/{name}", source.host);
    push_image(&scratch, &from("team/web:1"), &["amd64", "arm64", "s390x"], "");
    push_image(&scratch, &from("docker:1"), &["amd64", "arm64"], "--format v2s2");
    let single = push_image(&scratch, &from("single:latest"), &["arm64"], "");
    let pinned = push_image(&scratch, &from("pinned:1"), &["amd64", "arm64"], "");
    let images = ["team/web:1", "docker:1", "single", &format!("pinned:1@{pinned}")].map(from);
    let builder = images.into_iter().fold(Bundle::builder("site").platform(arm()), BundleBuilder::image);
    block_on(builder.write(at(&Scratch::new(), scratch.path("site.tar").to_str().unwrap()))).unwrap();
    drop(source);

    let bundle = block_on(Bundle::open(at(&scratch, "site.tar"))).unwrap();
    let root = format!("{}/mirror", site.host);
    assert!(block_on(bundle.check_images(&root)).unwrap().iter().all(|image| image.missing));
    assert_eq!(site.count("P"), 0);
    assert!(block_on(bundle.push_images(&root)).unwrap().iter().all(|image| image.missing));

    for name in ["team/web:1", "docker:1", &format!("single@{single}"), &format!("pinned@{pinned}")] {
        pull(&scratch, &format!("{root}/{name}"));
    }
    assert_eq!(architectures(&scratch, &format!("{root}/team/web:1")), ["arm64"]);
    assert_eq!(architectures(&scratch, &format!("{root}/pinned:1")), ["amd64", "arm64"]);

    let writes = site.count("P");
    assert!(block_on(bundle.push_images(&root)).unwrap().iter().all(|image| !image.missing));
    assert_eq!(site.count("P"), writes);

    push_image(&scratch, &format!("{root}/team/web:1"), &["amd64"], "");
    let (location, warnings) = with_warnings(at(&scratch, "site.tar"));
    block_on(async { Bundle::open(location).await?.overwrite_tags().push_images(&root).await }).unwrap();
    assert!(warnings.lock().unwrap().contains("replaces"));
    assert_eq!(architectures(&scratch, &format!("{root}/team/web:1")), ["arm64"]);
}

#[test]
fn images_that_cannot_serve_are_refused_before_anything_is_written() {
    let (scratch, one, two) = (Scratch::new(), Registry::open(), Registry::open());
    let [first, second] = [&one, &two].map(|registry| format!("{}/web:1", registry.host));
    push_image(&scratch, &first, &["amd64"], "");
    push_image(&scratch, &second, &["amd64"], "");
    let site = || Bundle::builder("site");
    for (builder, expected) in [
        (site().image(&first).platform(arm()), "it is not built for linux/arm64, only for linux/amd64"),
        (site().image(&first).image(&second), "would have the same name in one registry"),
        (site().image(format!("{first}0")), "web:10: "),
        (site().image(format!("{}/Web", one.host)), "is not an image"),
        (site().file(NewFile::from_bytes("../x", "")), "is not a plain relative path"),
    ] {
        let error = block_on(builder.write(at(&scratch, "out/site.tar"))).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(!scratch.path("out").exists());

    let (location, warnings) = with_warnings(at(&scratch, "site.tar"));
    block_on(with_files(&scratch).image(&first).write(location)).unwrap();
    assert!(warnings.lock().unwrap().contains("is not built for linux/arm64"));
    let error = block_on(Bundle::open(at(&scratch, &format!("oci://{first}")))).unwrap_err();
    assert!(error.message().contains("this is not a bundle"), "{error}");
}

#[test]
fn a_damaged_file_is_refused() {
    let scratch = Scratch::new();
    block_on(with_files(&scratch).write(at(&scratch, "site.tar"))).unwrap();
    let whole = fs::read(scratch.path("site.tar")).unwrap();
    let open = |bytes: &[u8]| {
        scratch.write("bad.tar", bytes);
        block_on(Bundle::open(at(&scratch, "bad.tar")))
    };
    for text in ["for arm", "\"name\":\"site\"", "\"layers\""] {
        let mut changed = whole.clone();
        changed[memchr::memmem::find(&whole, text.as_bytes()).unwrap() + 1] ^= 1;
        assert!(open(&changed).unwrap_err().message().contains("damaged"), "{text}");
    }
    // The last three blocks are padding and the end of the archive.
    for length in (0..whole.len() - 3 * 512).step_by(128) {
        assert!(open(&whole[..length]).unwrap_err().to_string().contains("bad.tar: "), "{length}");
    }
    let error = block_on(Bundle::open(at(&scratch, "site.tar").digest(sha256(b"")))).unwrap_err();
    assert!(error.message().contains("does not have the expected digest"), "{error}");
}

#[test]
fn a_bundle_is_pulled_once_and_outlives_its_registry() {
    let (scratch, registry) = (Scratch::new(), Registry::open());
    let name = format!("oci://{}/site", registry.host);
    let digest = block_on(with_files(&scratch).write(at(&Scratch::new(), &name))).unwrap().digest();
    let downloads = || registry.count("GET /v2/site/blobs/");

    assert_eq!(block_on(Bundle::inspect(at(&scratch, &name))).unwrap().files().len(), 4);
    crate::support::eventually("the catalog alone is downloaded", || downloads() == 1);
    block_on(Bundle::open(at(&scratch, &name))).unwrap();
    block_on(Bundle::open(at(&scratch, &name))).unwrap();
    assert_eq!(downloads(), 5);

    drop(registry);
    block_on(Bundle::open(at(&scratch, &format!("{name}@{digest}")))).unwrap();
    let (location, warnings) = with_warnings(at(&scratch, &name));
    assert_eq!(block_on(Bundle::open(location)).unwrap().contents().digest(), digest);
    assert!(warnings.lock().unwrap().contains("using the cached bundle"));
}
