# shellcheck shell=bash
# Umbrel sources this for electrod, and for each app that uses electrod in place of electrs.

export APP_ELECTROD_IP=10.21.21.210
# The other Electrum servers have 50001 to 50003, and may keep running during the first sync.
export APP_ELECTROD_PORT=50004

# For the dashboard. It is empty until Tor has made its name.
export APP_ELECTROD_ONION_SERVER=
electrod_onion_file=${EXPORTS_TOR_DATA_DIR}/app-${EXPORTS_APP_ID}-rpc/hostname
if [[ -s $electrod_onion_file ]]; then
  APP_ELECTROD_ONION_SERVER=$(<"$electrod_onion_file"):$APP_ELECTROD_PORT:t
fi

export APP_ELECTRS_IP=$APP_ELECTROD_IP
export APP_ELECTRS_NODE_IP=$APP_ELECTROD_IP
export APP_ELECTRS_NODE_PORT=$APP_ELECTROD_PORT
