// SPDX-License-Identifier: GPL-2.0
#include "transfer/output.hpp"

#include "error.hpp"
#include "text.hpp"
#include "transfer/random.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <filesystem>

namespace cmxx::transfer {
namespace {

constexpr std::uint64_t write_back_interval = 8 << 20;

bool is_standard_output(const struct stat& file)
{
    struct stat standard = {};
    return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file.st_dev &&
           standard.st_ino == file.st_ino;
}

/// Such as /dev/fd/3, which stands for a descriptor and not for the file's name.
bool is_open_file(const std::filesystem::path& link)
{
    std::error_code no_such_directory;
    return equivalent(link.parent_path(), "/proc/self/fd", no_such_directory);
}

/// Unlike canonical(), this follows a link to a file that does not exist yet.
std::filesystem::path behind_links(std::filesystem::path path)
{
    while (is_symlink(path) && !is_open_file(path))
        path = path.parent_path() / read_symlink(path);
    return absolute(path);
}

/// Makes a new name last. Not every directory can be read, or synced.
void sync_directory(const std::filesystem::path& path, const std::string& action)
{
    const FileDescriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY));
    if (directory && TEMP_FAILURE_RETRY(fsync(directory.get())) < 0)
        check(errno == EINVAL ? 0 : -1, action.c_str());
}

} // namespace

Output::Output(const std::string& path)
    : action_(path == "-" ? "cannot write to standard output"
                          : fmt::format("cannot write '{}'", path))
{
    struct stat existing = {};
    const bool exists = path != "-" && stat(path.c_str(), &existing) == 0;
    if (path == "-" || (exists && is_standard_output(existing))) {
        file_ = open_existing("-", O_WRONLY, STDOUT_FILENO);
    } else if (exists && !S_ISREG(existing.st_mode)) {
        file_ = open_existing(path, O_WRONLY, STDOUT_FILENO);
    } else if (exists && is_open_file(behind_links(path))) {
        file_ = open_existing("-", O_WRONLY, std::stoi(behind_links(path).filename()));
    } else {
        check(exists ? access(path.c_str(), W_OK) : errno == ENOENT ? 0 : -1, action_.c_str());
        open_draft(path, exists ? &existing : nullptr);
    }
    struct stat opened = {};
    check(fstat(file_.get(), &opened), action_.c_str());
    is_stored_ = S_ISREG(opened.st_mode) || S_ISBLK(opened.st_mode);
    is_terminal_ = isatty(file_.get());
}

Output::~Output()
{
    if (draft_has_name_)
        unlink(draft_path_.c_str());
}

void Output::open_draft(const std::string& path, const struct stat* replaced)
{
    const std::filesystem::path target = behind_links(path);
    const std::filesystem::path directory = target.parent_path();
    final_path_ = target;
    draft_path_ = directory / fmt::format(".cmxx-{:016x}", random_number());

    // A file without a name leaves nothing behind even after SIGKILL, but NFS has none.
    const mode_t mode = replaced ? 0600 : 0666;
    int number = open(directory.c_str(), O_TMPFILE | O_WRONLY, mode);
    if (number < 0 && errno == EOPNOTSUPP) {
        number = open(draft_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY, mode);
        draft_has_name_ = number >= 0;
    }
    check(number, action_.c_str());
    file_ = FileDescriptor(number);

    if (replaced) {
        // Only root may give a file away. The old group's rights must not pass to another group.
        const bool same_group = fchown(number, replaced->st_uid, replaced->st_gid) == 0 ||
                                fchown(number, -1, replaced->st_gid) == 0;
        fchmod(number, replaced->st_mode & (same_group ? 0777 : 0707)); // FAT has no modes
    }
}

void Output::write(std::string_view bytes, const Meanwhile& meanwhile)
{
    std::string shown;
    // From a copy, since the peer can still write to the ring.
    if (is_terminal_)
        bytes = shown = printable(std::string(bytes), "\n\t");
    not_written_back_ += bytes.size();
    while (!bytes.empty()) {
        bytes.remove_prefix(
            persist([&] { return ::write(file_.get(), bytes.data(), bytes.size()); }, file_,
                    POLLOUT, action_, meanwhile));
        meanwhile();
    }
    if (is_stored_ && not_written_back_ >= write_back_interval)
        write_back();
}

/// Keeps the last fsync short. No signal interrupts it, so the peer would take it for silence.
void Output::write_back()
{
    check(sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE),
          action_.c_str());
    not_written_back_ = 0;
}

void Output::commit()
{
    if (is_stored_)
        check(TEMP_FAILURE_RETRY(fsync(file_.get())), action_.c_str());
    if (final_path_.empty())
        return;
    if (!draft_has_name_) {
        const std::string draft = fmt::format("/proc/self/fd/{}", file_.get());
        check(linkat(AT_FDCWD, draft.c_str(), AT_FDCWD, draft_path_.c_str(), AT_SYMLINK_FOLLOW),
              action_.c_str());
        draft_has_name_ = true;
    }
    check(rename(draft_path_.c_str(), final_path_.c_str()), action_.c_str());
    draft_has_name_ = false;
    sync_directory(std::filesystem::path(final_path_).parent_path(), action_);
}

} // namespace cmxx::transfer
