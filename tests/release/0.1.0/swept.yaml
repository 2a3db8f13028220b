version: 1
name: swept
policy: {survive_fraction: 0}
campuses:
  - {id: a, lon: -97.5, lat: 32, power_mw: 10, energy_usd_per_mwh: 55}
loads:
  - {id: storage, it_mw: 5}
optics:
  - {id: grey, gbps: 800, reach_km: 10, capex_usd: 1800}
line_systems: []
