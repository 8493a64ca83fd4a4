source: {file: data/register.csv}
target: vault.hub_equipment
key: [tag]
ikm: {use: hub, hash_key: equipment_hk, source: register}
columns: {tag: }

tests:
  - name: the hash key is the SHA-256 of "P-101;"
    given:
      register: [{tag: P-101}, {tag: P-101}]
    expect:
      - {tag: P-101, record_source: register, equipment_hk: 7ea539e69eff0f5dac478f71d9e899564014d0fb12e3eeedd963f9fc8fa61383}
