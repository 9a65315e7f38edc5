package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"electrod/node/blockfiles"
)

// examineBlockFiles only warns, as electrod works without them.
func (d *Daemon) examineBlockFiles(ctx context.Context, c *checkup) {
	const subject, slower = "block files", "so the node is asked for every block and transaction, which is slower"
	dirs := d.config.BlocksDirs()
	if len(dirs) == 0 {
		c.ok(subject, "not read, as node.blocks_dir is empty")
		return
	}
	dir, err := blockfiles.Find(dirs, d.config.Network)
	count := 0
	if err == nil {
		count, err = dir.Check()
	}
	unreadable, isUnreadable := errors.AsType[*blockfiles.UnreadableError](err)
	switch {
	case errors.Is(err, blockfiles.ErrNoFiles):
		const cure = `set node.blocks_dir to where blk*.dat are, or to the node's blocksdir; for a node elsewhere, to ""`
		c.warn(subject, "%v, %s; %s", err, slower, cure)
	case isUnreadable && errors.Is(err, fs.ErrPermission):
		c.warn(subject, "%v, %s", err, slower)
		c.grantBlockFiles(unreadable.Dir)
	case err != nil:
		c.warn(subject, "%v; check node.blocks_dir", err)
	case d.lacksTip(ctx, dir):
		const cure = "set node.blocks_dir to the directory that this node writes to"
		c.warn(subject, "%s can be read, but lacks the node's last block; %s", dir.Path, cure)
	case os.Geteuid() == 0:
		c.ok(subject, "%d in %s can be read by root; if electrod runs as another user, run doctor as that one",
			count, dir.Path)
	default:
		c.ok(subject, "%d in %s can be read", count, dir.Path)
	}
}

// lacksTip says no in doubt. The tip of a node that is reindexing can be in any file.
func (d *Daemon) lacksTip(ctx context.Context, dir *blockfiles.Dir) bool {
	status, err := d.node.Status(ctx)
	return err == nil && !status.Syncing && !dir.HasLately(status.Best)
}

// grantBlockFiles prints the commands that let this user read the block files, and no other file of the node.
//
// The node sets its umask to 077, so a group or a chmod would not reach the files that it has yet to make. A default
// ACL does, since it takes the umask's place.
func (c *checkup) grantBlockFiles(dir string) {
	dir = followLink(dir)
	user := fmt.Sprint("u:", os.Geteuid())
	var commands []string
	if closed := closedAbove(dir); len(closed) > 0 {
		commands = append(commands, fmt.Sprintf("sudo setfacl -m %s:x %s", user, strings.Join(closed, " ")))
	}
	const blockFiles = `-maxdepth 1 -type f \( -name 'blk*.dat' -o -name xor.dat \)`
	commands = append(commands,
		fmt.Sprintf("sudo setfacl -m %s:rx,d:%s:r %s", user, user, shellQuote(dir)),
		fmt.Sprintf("sudo find %s %s -exec setfacl -m %s:r {} +", shellQuote(dir+"/"), blockFiles, user))

	_, _ = fmt.Fprintf(c.out, "%19sTo let this user read the blocks, but not the wallets (setfacl is in the package acl):\n", "")
	for _, command := range commands {
		_, _ = fmt.Fprintf(c.out, "%21s%s\n", "", strings.Map(printable, command))
	}
}

// followLink gives an absolute path. If path is a link, as to another disk, it is that of the link's target.
func followLink(path string) string {
	path, _ = filepath.Abs(path)
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(filepath.Dir(path), target)
}

// closedAbove lists, quoted, the directories above path that this user cannot enter.
func closedAbove(path string) (closed []string) {
	for path != "/" {
		path = filepath.Dir(path)
		if errors.Is(unix.Access(path, unix.X_OK), fs.ErrPermission) {
			closed = append(closed, shellQuote(path))
		}
	}
	return closed
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
