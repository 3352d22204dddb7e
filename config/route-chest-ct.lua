-- Orthanc: send each chest CT to emphysema-node, once its series has stopped growing.
-- The node's own results are SEG, SR, OT and DOC series, so they are never sent back.

local NODE = 'emphysema' -- its name under DicomModalities
local CHEST_WORDS = { 'CHEST', 'THORA', 'TORAX', 'LUNG', 'PULM', 'HRCT' }

local function isChest(tags)
  local named = table.concat({
    tags['BodyPartExamined'] or '', tags['StudyDescription'] or '',
    tags['SeriesDescription'] or '', tags['ProtocolName'] or '',
  }, ' '):upper()
  for _, word in ipairs(CHEST_WORDS) do
    if named:find(word, 1, true) then
      return true
    end
  end
  return false
end

function OnStableSeries(seriesId, tags, metadata)
  if tags['Modality'] ~= 'CT' or tags['Manufacturer'] == 'emphysema-node' then
    return
  end
  local study = ParseJson(RestApiGet('/series/' .. seriesId .. '/study'))
  tags['StudyDescription'] = study['MainDicomTags']['StudyDescription']
  if isChest(tags) then
    RestApiPost('/modalities/' .. NODE .. '/store', '{"Resources": ["' .. seriesId .. '"], "Synchronous": false}')
  end
end
