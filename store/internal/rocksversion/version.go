// Package rocksversion asks the RocksDB library that is loaded for its version, which its C API does not give.
package rocksversion

// #cgo CXXFLAGS: -std=c++17
// #cgo LDFLAGS: -lrocksdb
// const char *electrod_rocksdb_version(void);
import "C"

// String is like "9.10.0".
func String() string { return C.GoString(C.electrod_rocksdb_version()) }
