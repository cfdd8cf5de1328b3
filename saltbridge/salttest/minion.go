package salttest

// PillarScript begins a script that needs Salt's loaders. It defines
// compiler(minion_id, grains, **options), which returns a salt.pillar.Pillar
// that keeps its files in the directory that is the script's first argument.
// Salt's modules share their options, so only the newest one is of use.
const PillarScript = `
import logging, sys
import salt.config, salt.pillar
logging.disable(logging.CRITICAL)

def compiler(minion_id, grains, **options):
    root = sys.argv[1]
    opts = salt.config.apply_master_config({"root_dir": root, "pillar_roots": {"base": [root]}, "file_roots": {"base": [root]}, "id": "master"})
    opts.update(options)
    return salt.pillar.Pillar(opts, grains, minion_id, "base")
`
