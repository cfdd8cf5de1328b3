// Package cluster tests the built programs as several masters on one etcd, while parts of it fail.
package cluster
