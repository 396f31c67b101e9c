#pragma once

#include <c10/util/ScopeExit.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <random>
#include <system_error>

// All in this header, so that a library can use it without linking credence_save.
namespace credence::saving {

/// Throws errno as a std::system_error if a system call failed.
inline void check_call(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

/// Where the links at `path` lead, whether or not a file is there.
inline std::filesystem::path final_target(std::filesystem::path path) {
  for (int links = 0; std::filesystem::is_symlink(path); ++links) {
    if (links == 40) throw std::system_error(ELOOP, std::generic_category());
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return path;
}

/// Has `write` fill a new file beside `path`, by its name or its descriptor, and then puts that in its place. Whatever
/// happens, `path` holds the earlier file or the whole new one. A link is followed, and permissions are kept.
inline void replace_file(const std::filesystem::path& path,
                         const std::function<void(const std::filesystem::path& partial, int descriptor)>& write) {
  const std::filesystem::path target = final_target(path);
  struct stat earlier{};
  const bool exists = stat(target.c_str(), &earlier) == 0;
  if (exists && !S_ISREG(earlier.st_mode)) throw std::runtime_error("it is not a regular file");
  check_call(!exists || access(target.c_str(), W_OK) == 0);

  const std::filesystem::path folder = target.has_parent_path() ? target.parent_path() : ".";
  const std::filesystem::path partial =
      folder / fmt::format("{}.{:08x}.partial", target.filename().string().substr(0, 200), std::random_device()());
  const int file = open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
  check_call(file >= 0);
  const auto clean_up = c10::make_scope_exit([&] {
    close(file);
    unlink(partial.c_str());
  });
  write(partial, file);
  if (exists) {
    // Only a privileged user can give a file away, and some file systems have neither owners nor modes.
    if (fchown(file, earlier.st_uid, earlier.st_gid) != 0) std::ignore = fchown(file, -1, earlier.st_gid);
    fchmod(file, earlier.st_mode & 0777);
  }
  check_call(fsync(file) == 0);
  check_call(rename(partial.c_str(), target.c_str()) == 0);
  // Makes the new name survive a power cut, where the folder allows it.
  if (const int listing = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); listing >= 0) {
    fsync(listing);
    close(listing);
  }
}

}  // namespace credence::saving
