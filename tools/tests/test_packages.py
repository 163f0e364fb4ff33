# SPDX-License-Identifier: GPL-2.0
"""`make deb` and `make install`, in clean roots of Debian 12 and 13 and in guests."""

import re
import shlex
import struct
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from debian_hosts import Host, host, host_in, kernel_of
from rig import SOURCE, Machine, boot, debian, kernels, modules, roots
from rig.machine import setup_script

pytestmark = pytest.mark.package

REMOVE = "dpkg --remove cmxx cmxx-dkms"
KEPT = "keeps Linux's modules"


@pytest.fixture(scope="module", params=["bookworm", "trixie"])
def suite(request):
    return request.param


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    repository = tmp_path_factory.mktemp("git") / "cmxx"
    debian.make_repository(repository)
    return repository.as_uri()


def clone(url):
    return f"""git config --global safe.directory '*'
        git clone -q {url} '/srv/a clone'; cd '/srv/a clone'"""


@pytest.fixture(scope="module")
def builder(suite, url):
    """A root that had no compiler, after `make deb`."""
    with roots.root(suite, "make", "git", "ccache").scratch() as root:
        Host(root).check(f"{clone(url)}; make deb")
        yield Host(root)


@pytest.fixture(scope="module")
def debs(builder, tmp_path_factory):
    directory = tmp_path_factory.mktemp("debs")
    builder.check(f"cp '/srv/a clone'/build/*.deb {directory}")
    found = sorted(directory.iterdir())
    assert [deb.name.split("_")[0] for deb in found] == ["cmxx-dkms", "cmxx"]
    return " ".join(map(str, found))


@dataclass
class Installation:
    """A host with one kernel, saved before and after the packages went in."""

    kernel: kernels.Kernel
    before: Path
    after: Path
    dkms_build: Path

    @property
    def tree(self):
        return f"/lib/modules/{self.kernel.release}"


@pytest.fixture(scope="module")
def installation(suite, debs, tmp_path_factory):
    kernel, directory = kernel_of(suite), tmp_path_factory.mktemp("installation")
    with host(suite) as system:
        system.add_kernel(kernel)
        before = system.save(directory / "before.tar")
        output = system.check(f"dpkg --install {debs}")
        assert system.installed_stack(kernel.release) == "ours", output
        system.check(f"tar -cf {directory}/dkms.tar --exclude='kernel-*' -C /var/lib/dkms .")
        return Installation(kernel, before, system.save(directory / "after.tar"),
                            directory / "dkms.tar")


@pytest.fixture
def system(suite, installation):
    with host(suite, installation.after) as system:
        # Unpacking has made the kernel look newer than the build.
        system.check("touch /var/lib/dkms/cmxx/*/*/*/module/*.ko*")
        yield system


@pytest.fixture
def release(installation):
    return installation.kernel.release


def test_lintian_finds_nothing(builder, debs):
    """Each release's lintian wants its own Standards-Version, and the older one warns."""
    builder.check("apt-get -qy install --no-install-recommends lintian")
    report = builder.check("""cd '/srv/a clone/build/deb'
        lintian --allow-root --no-override --display-info --fail-on error,warning,info \
            --suppress-tags out-of-date-standards-version *.changes""")
    assert not re.search(r"^[EWI]:", report, re.MULTILINE)


def test_dkms_knows_the_signed_modules(system, release):
    assert re.fullmatch(rf"cmxx/\S+, {re.escape(release)}, x86_64: installed\n",
                        system.check("dkms status"))
    assert system.check(f"modinfo -k {release} -F signer rdma_cm") == "DKMS module signing key\n"
    assert "/updates/cmxx/" in system.check(f"modinfo -k {release} -n hermon")
    assert system.check(f"modinfo -k {release} -F alias hermon") == ""


def test_removal_leaves_the_kernel_as_it_was(suite, installation, system):
    listing = f"cd {installation.tree}; find | sort; find kernel -type f | sort | xargs md5sum"
    with host(suite, installation.before) as untouched:
        original = untouched.check(listing)
    system.check(REMOVE)
    assert system.check(listing) == original
    assert system.check("dkms status; ls /usr/src") == ""
    system.run_kernel_hooks(installation.kernel.release)  # they stay until a purge


def fake(program, script):
    """Shell commands that put a script in a program's place, for those that follow."""
    return f"""mkdir -p /srv/bin; PATH=/srv/bin:$PATH
        printf '#!/bin/sh\\n%s\\n' {shlex.quote(script)} >/srv/bin/{program}
        chmod +x /srv/bin/{program}"""


def test_an_upgrade_reaches_an_older_kernel(system, installation, release, debs):
    running = "99.0.0-1-amd64"
    system.add_kernel(installation.kernel, running)
    system.check(rf"""rm /lib/modules/{running}/build
        dpkg-deb --raw-extract {debs.split()[0]} /srv/next; cd /srv/next; rm DEBIAN/md5sums
        mv usr/src/cmxx-* usr/src/cmxx-99
        sed -Ei 's/^(Version: |PACKAGE_VERSION=|#define CMXX_VERSION ")[^"]*/\199/' \
            DEBIAN/control usr/src/cmxx-99/{{dkms.conf,include/cm/version.h}}
        dpkg-deb --build . /srv/next.deb""")
    uname = fake("uname", f'[ "$1" = -r ] && echo {running} || /bin/uname "$@"')
    output = system.check(f"{uname}; dpkg --install /srv/next.deb")
    assert f"linux-headers-{running}" in output and "cmxx-modules remove" not in output
    assert system.installed_stack(release) == "ours", output
    versions = system.check(f"modinfo -k {release} -F version {' '.join(modules.MODULES)}")
    assert versions.split() == ["99"] * 4
    assert system.check("dkms status; find /lib/modules -name 'cmxx-*'") == (
        f"cmxx/99, {release}, x86_64: installed\n")


def test_no_autoinstall_is_obeyed_aloud(system, release, debs):
    output = system.check(f"touch /etc/dkms/no-autoinstall; dpkg --install {debs}")
    assert "no-autoinstall exists: run 'cmxx-modules install'" in output
    assert system.installed_stack(release) == "linux"
    assert system.check(f"{REMOVE} >/dev/null; find /lib/modules -name 'cmxx*'") == ""


def make_initramfs(system, release, module):
    system.check(f"""cd /; modinfo -k {release} -n {module} | cut -c2- |
        cpio -o -H newc | gzip >/boot/initrd.img-{release}""")


def freeze_initramfs(system):
    system.check("echo update_initramfs=no >/etc/initramfs-tools/update-initramfs.conf")


@pytest.mark.parametrize("held, stack", [("rdma_cm", "linux"), ("ib_core", "ours")])
def test_an_initramfs_that_is_not_made_again(system, release, held, stack):
    system.check(f"dkms uninstall $(dkms status | cut -d, -f1) -k {release}")  # keeps the build
    make_initramfs(system, release, held)
    freeze_initramfs(system)
    output = system.check("/var/lib/dpkg/info/cmxx-dkms.postinst configure")
    assert ("holds other modules" in output) == (stack == "linux")
    assert "make it again" not in output
    assert system.installed_stack(release) == stack


def test_removal_warns_of_an_initramfs_that_keeps_ours(system, release):
    make_initramfs(system, release, "rdma_cm")
    freeze_initramfs(system)
    assert "still holds the previous modules" in system.check(REMOVE)
    assert system.installed_stack(release) == "linux"


def assert_linux_boots(system, release):
    assert system.installed_stack(release) == "linux"
    early = system.check(f"lsinitramfs /boot/initrd.img-{release} | grep /rdma_cm.ko")
    assert "/kernel/" in early and "/updates/" not in early


def test_an_interrupted_build_leaves_no_mix(system, release):
    make_initramfs(system, release, "rdma_cm")
    result = system.run(f"""rm /var/lib/dkms/cmxx/*/{release}/*/module/iw_cm.ko*
        {fake("make", "kill -TERM 0")}; setsid --wait cmxx-modules install""")
    assert result.status and KEPT not in result.output
    assert_linux_boots(system, release)


def test_plain_dkms_removal_names_its_remedy(system, release):
    make_initramfs(system, release, "rdma_cm")
    output = system.check("dkms remove $(dkms status | cut -d, -f1) --all")
    assert "run 'cmxx-modules remove RELEASE'" in output
    system.check(f"cmxx-modules remove {release}")
    assert_linux_boots(system, release)


def test_a_real_kernel_arrives_and_leaves(suite, debs, tmp_path):
    """Its initramfs has three of the modules, for nvme-rdma."""
    newest = "--target-release trixie-backports" * (suite == "trixie")
    apt = "apt-get -qy --no-install-recommends"
    with host(suite) as system:
        system.check(f"dpkg --install {debs}; {apt} update")
        output = system.check(f"{apt} {newest} install linux-image-amd64 linux-headers-amd64")
        release = system.check("ls /lib/modules").strip()
        assert system.installed_stack(release) == "ours", output
        early = f"lsinitramfs /boot/initrd.img-{release} | grep -E '/(ib|iw|rdma)_cm.ko'"
        assert ["/updates/cmxx/" in line for line in system.check(early).splitlines()] == [True] * 3
        with host(suite, system.save(tmp_path / "saved.tar")) as copy:
            copy.check(f"rm {tmp_path}/saved.tar; {REMOVE}")
            assert ["/kernel/" in line for line in copy.check(early).splitlines()] == [True] * 3
        system.check(f"""{apt} purge '?installed ?name("^linux-(image|binary|modules)-")'""")
        assert system.check("find /lib/modules -name '*.ko*'; dkms status | sed /added/d") == ""


def test_an_unsupported_kernel_installs_with_linux_modules(system, installation, release):
    other, headers = "6.6.0-1-amd64", installation.kernel.headers
    system.add_kernel(installation.kernel, other)
    system.check(f"""cd /lib/modules/{other}; rm build; cp -rs {headers} build
        sed -i 's/{release}/{other}/' build/include/generated/utsrelease.h""")
    output = system.run_kernel_hooks(other)
    assert f"cmxx: Linux {other} is not supported" in output and KEPT in output
    assert system.installed_stack(other) == "linux"
    assert system.installed_stack(release) == "ours"
    assert system.run(f"cmxx-modules install {other}").status == 1


def with_res_moved(ib_core, layout):
    """Rewrites the type information, so that an id's `res` comes right after its `qp_num`."""
    def bits(field, more=0):
        return struct.pack("<I", 8 * (int(re.search(rf" {field} = (\d+)", layout)[1]) + more))

    members = rb".{8}(?:.{12}){0,40}?"
    pattern = (b"(" + re.escape(bits("state")) + members + re.escape(bits("qp_num")) + members
               + b")" + re.escape(bits("res")))
    changed, count = re.subn(pattern, lambda found: found[1] + bits("qp_num", 8), ib_core,
                             flags=re.DOTALL)
    assert count == 1
    return changed


def test_a_kernel_replaced_by_one_with_another_layout(system, installation, release, tmp_path):
    core = f"{installation.tree}/kernel/drivers/infiniband/core/ib_core.ko"
    layout = system.check(f"""xz -dcf {core}* >{tmp_path}/ib_core.ko
        python3 -B {SOURCE}/tools/build/core_layout.py --image / {release}""")
    (tmp_path / "changed").write_bytes(
        with_res_moved((tmp_path / "ib_core.ko").read_bytes(), layout))
    system.check(f"rm {core}*; cp {tmp_path}/changed {core}; depmod {release}")
    output = system.run_kernel_hooks(release)
    assert "cmxx: this kernel's private layout" in output and KEPT in output
    assert system.installed_stack(release) == "linux"


def test_a_kernel_with_other_export_versions(system, installation, release):
    system.check(f"""cd {installation.tree}; rm build; cp -rs {installation.kernel.headers} build
        sed -Ei 's/^0x\\w+(\\trdma_listen\\t)/0x00000001\\1/' build/Module.symvers""")
    output = system.run_kernel_hooks(release)
    assert "cmxx: rdma_listen has version 0x00000001" in output and KEPT in output
    assert system.installed_stack(release) == "linux"


def test_missing_headers_are_named(system, installation, release):
    system.check(f"rm {installation.tree}/build")
    assert f"needs the package linux-headers-{release}" in system.run_kernel_hooks(release)
    assert system.installed_stack(release) == "linux"


def test_another_rdma_stack_is_left_alone(system, installation, release):
    system.check(f"""cd {installation.tree}; mkdir updates/dkms
        cp kernel/drivers/infiniband/core/{{ib_core,rdma_cm}}.ko* updates/dkms""")
    result = system.run("cmxx-modules install")
    assert result.status == 1 and "another RDMA stack" in result.output
    left = system.check(f"cd {installation.tree}/updates; find -type f | sort")
    assert re.findall(r"(\S+)\.ko", left) == ["./dkms/ib_core", "./dkms/rdma_cm"]


def test_a_full_disk(system, installation, release):
    """The room grows until the modules fit. Until then Linux's stay."""
    output = system.check(f"""cp -a /var/lib/dkms /var/lib/dkms.built; cmxx-modules remove
        cp -a {installation.tree} /srv/tree; used=$(du -sk /srv/tree | cut -f1)
        mount -t tmpfs small {installation.tree}; cp -a /srv/tree/. {installation.tree}
        cp -R /var/lib/dkms.built/cmxx /var/lib/dkms; rm /var/lib/dkms/cmxx/kernel-*
        for room in 100 200 400 800 1600 3200 6400 12800; do
            mount -o remount,size=$((used + room))k {installation.tree}
            cmxx-modules install >/dev/null 2>&1 && outcome=ours || outcome=linux
            echo $outcome $(modinfo -k {release} -n {' '.join(modules.MODULES)} | xargs ls |
                grep -c /updates/) $(find {installation.tree} -name rdma_cm.ko* | wc -l)
            [ $outcome = linux ] || break
        done""")
    *refusals, last = output.splitlines()
    assert set(refusals) == {"linux 0 1"} and last == "ours 4 2"


def test_plain_dkms_install_is_refused(system, release):
    module = system.check("dkms status").split(",")[0]
    system.check(f"dkms uninstall {module} -k {release}")
    assert system.installed_stack(release) == "linux"
    result = system.run(f"dkms install {module} -k {release}")
    assert result.status and "run 'cmxx-modules install" in result.output
    assert system.installed_stack(release) == "linux"


@pytest.mark.parametrize("enrolled, stack", [("this", "ours"), ("a namesake", "linux")])
def test_secure_boot_needs_the_key(system, release, enrolled, stack):
    """No firmware runs here, so the kernel's two files are made up."""
    text = system.check("openssl x509 -inform DER -in /var/lib/dkms/mok.pub -noout -text")
    identifier = re.search(r"Subject Key Identifier: *\n *(\S+)", text)[1].replace(":", "").lower()
    output = system.check(f"""mkdir -p /sys/kernel/security
        echo 'none [integrity] confidentiality' >/sys/kernel/security/lockdown
        echo 'asymmetri DKMS module signing key: {identifier if enrolled == "this" else 40 * "0"}' \
            >/srv/keys
        mount --bind /srv/keys /proc/keys
        cmxx-modules install --automatic""")
    assert ("mokutil --import" in output) == (stack == "linux")
    assert system.installed_stack(release) == stack


def test_a_build_is_reused_until_the_key_changes(system, release):
    key = f"modinfo -k {release} -F sig_key {' '.join(modules.MODULES)} | sort -u"
    old = system.check(key)
    system.check(f"{fake('make', 'exit 1')}; cmxx-modules install")
    system.check("rm /var/lib/dkms/mok.*; cmxx-modules install")
    assert system.installed_stack(release) == "ours"
    new = system.check(key)
    assert new != old and len(new.split()) == 1


def test_package_and_make_install_refuse_each_other(system, url, debs):
    result = system.run(f"{clone(url)}; make install")
    assert result.status and "the package cmxx has files here" in result.output
    system.check(REMOVE)
    for target in ("install", "uninstall"):
        result = system.run(f"make -C '/srv/a clone' {target}")
        assert result.status and "the package cmxx-dkms has files here" in result.output
    system.check("dpkg --purge cmxx-dkms; make -C '/srv/a clone' uninstall")
    result = system.run(f"""mkdir /usr/src/cmxx-0; touch /usr/src/cmxx-0/dkms.conf
        dpkg --install {debs}""")
    assert result.status and "run 'make uninstall' first" in result.output


def test_fish_completes(system):
    system.check("apt-get -q update; apt-get -qy install --no-install-recommends fish")
    offers = system.check("""fish -c 'complete -C "cmxx ben"; complete -C "cmxx bench --storm"'""")
    assert [line.split()[0] for line in offers.splitlines()] == ["bench", "--storm"]


def loaded_stack(guest):
    taints = guest.check("".join(f"grep -c O /sys/module/{name}/taint || true\n"
                                 for name in modules.MODULES))
    return {"0000": "linux", "1111": "ours"}["".join(taints.split())]


def ping(guest, port):
    server = guest.start(f"rping -s -a $ADDRESS -p {port} -C 3")
    guest.await_listener(port)
    assert guest.check(f"rping -c -a $ADDRESS -p {port} -C 3 -Vv").count("ping data") == 3
    server.check()


def advice(output):
    return re.search(r"^    (rmmod .*)", output, re.MULTILINE)[1]


def test_install_use_and_remove_in_a_guest(suite, installation, debs, release):
    """The guest runs all but the compiler: it starts with dkms's build from the host."""
    install = f"tar -xmf {installation.dkms_build} -C /var/lib/dkms; dpkg --install {debs}"
    machine = Machine(kernel=installation.kernel.name, stack="linux")
    with boot(replace(machine, devices=())) as guest:
        system = host_in(guest, suite, installation.before)
        guest.check("modprobe nvme_rdma; test ! -e /sys/module/rdma_ucm")
        output = system.check(install)
        assert system.installed_stack(release) == "ours", output
        assert loaded_stack(guest) == "linux"  # all four now, so that no modprobe can mix them
        refusal = system.run("cmxx-modules switch")
        assert refusal.status and "use the connection manager: nvme_rdma" in refusal.output

        system.check(advice(output))
        assert loaded_stack(guest) == "ours"
        guest.check(f"test -e /sys/module/nvme_rdma\n{setup_script(machine)}")
        ping(guest, 7001)
        system.check("cmxx bench --address 192.0.2.1 --count 5 --warmup 0")

        server = guest.start("rping -s -a $ADDRESS -p 7002 -C 1")
        guest.await_listener(7002)
        output = system.check(REMOVE)
        assert (system.installed_stack(release), loaded_stack(guest)) == ("linux", "ours")
        guest.check("rping -c -a $ADDRESS -p 7002 -C 1 -V")
        server.check()

        system.check(advice(output))
        assert loaded_stack(guest) == "linux"
        ping(guest, 7003)

        guest.check("echo 1 >/sys/module/module/parameters/sig_enforce")
        assert "mokutil --import /var/lib/dkms/mok.pub" in system.check(install)
        assert system.installed_stack(release) == "linux"


@pytest.mark.parametrize("debian_release, name, with_dkms", [("bookworm", "6.12", False),
                                                             ("trixie", "backports", True)])
def test_install_from_a_clone(url, tmp_path, debian_release, name, with_dkms):
    """`make install` runs natively. The guest loads what it installed, and uninstalls."""
    kernel, prefix = kernels.kernel(name), shlex.quote("/opt/my tools")
    with host(debian_release) as system:
        system.add_kernel(kernel)
        system.check(f"""dpkg --purge libxxhash-dev python3-pyelftools {'dkms' * (not with_dkms)}
            {clone(url)}; make install PREFIX={prefix}; make clean""")
        assert system.installed_stack(kernel.release) == "ours"
        system.check(f"{prefix}/sbin/cmxx-modules remove")
        assert system.installed_stack(kernel.release) == "linux"
        system.run_kernel_hooks(kernel.release)
        assert (": installed" in system.run("dkms status").output) == with_dkms
        saved = system.save(tmp_path / "installed.tar")

    machine = Machine(kernel=name, stack="linux")
    with boot(machine) as guest:
        system = host_in(guest, debian_release, saved)
        server = guest.start("rping -s -a $ADDRESS -p 7000")
        guest.await_listener(7000)
        assert "programs use" in system.run(f"{prefix}/sbin/cmxx-modules switch").output
        server.stop()
        system.check(f"{prefix}/sbin/cmxx-modules switch")
        assert loaded_stack(guest) == "ours"
        ping(guest, 7001)

        output = system.check(f"cd '/srv/a clone'; make uninstall PREFIX={prefix}")
        assert system.check(f"find {prefix} /usr/src /etc/kernel ! -type d -path '*cmxx*'") == ""
        # The one mix that can load: by hand, Linux's upper module over the rest of ours.
        system.check("rmmod rdma_ucm; modprobe rdma_ucm")
        ping(guest, 7002)
        system.check(advice(output))
        assert loaded_stack(guest) == "linux"
        ping(guest, 7003)
