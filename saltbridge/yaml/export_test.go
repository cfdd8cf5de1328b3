package yaml

// The two loaders behind Load.
var LoadSimple, LoadFull = loadSimple, loadFull
