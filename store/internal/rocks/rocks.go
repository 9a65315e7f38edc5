// Package rocks makes the few calls that the C API of RocksDB 7.8 lacks, or whose errors it drops.
// It also sorts the errors of RocksDB, for every database of the store.
package rocks

// #cgo CXXFLAGS: -std=c++20
// #cgo LDFLAGS: -lrocksdb
// #include <stdlib.h>
// #include "rocks.h"
import "C"

import (
	"errors"
	"reflect"
	"unsafe"

	"github.com/linxGnu/grocksdb"
)

// Version is that of the library that is loaded, such as "9.10.0".
func Version() string { return C.GoString(C.electrod_rocksdb_version()) }

// Flush writes the families' memtables to tables and waits for that. With atomic_flush it is one step.
func Flush(db *grocksdb.DB, families []*grocksdb.ColumnFamilyHandle) error {
	handles := make([]*C.rocksdb_column_family_handle_t, len(families))
	for i, family := range families {
		handles[i] = cFamily(family)
	}
	return takeError(C.electrod_flush(cDB(db), &handles[0], C.size_t(len(handles))))
}

// CompactRange compacts a family's keys from start through limit.
func CompactRange(db *grocksdb.DB, family *grocksdb.ColumnFamilyHandle, start, limit []byte) error {
	return takeError(C.electrod_compact_range(
		cDB(db), cFamily(family),
		cChars(start), C.size_t(len(start)), cChars(limit), C.size_t(len(limit))))
}

// cPointer gives the C handle inside one of grocksdb's values, for which grocksdb 1.7 has no accessor.
func cPointer(wrapper any) unsafe.Pointer {
	return reflect.ValueOf(wrapper).Elem().FieldByName("c").UnsafePointer()
}

func cDB(db *grocksdb.DB) *C.rocksdb_t { return (*C.rocksdb_t)(cPointer(db)) }

func cFamily(family *grocksdb.ColumnFamilyHandle) *C.rocksdb_column_family_handle_t {
	return (*C.rocksdb_column_family_handle_t)(cPointer(family))
}

func cChars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }

func takeError(text *C.char) error {
	if text == nil {
		return nil
	}
	defer C.free(unsafe.Pointer(text))
	return errors.New(C.GoString(text))
}
